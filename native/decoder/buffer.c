#include "decoder/buffer.h"

#include <stdlib.h>

bool buffer_grow(Buffer *buffer, size_t more) {
    size_t capacity = 2 * buffer->capacity + more + 64;
    uint8_t *data = more < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_free(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){0};
}

void buffer_record(Buffer *buffer, const Buffer *content) {
    uint64_t size = (uint64_t)content->size + 1;
    for (int bits = 7; bits < 56 && size >> bits; bits += 7) size++;
    buffer_varint(buffer, size);
    buffer_append(buffer, content->data, content->size);
    buffer->failed |= content->failed;
}
