#include "sampler/platform.h"
#if HAS_SAMPLER

#include "writer/bytes.h"

#include <string.h>

#include "sampler/pages.h"

void bytes_free(Bytes *bytes) {
    pages_free(bytes->data, bytes->capacity);
    *bytes = (Bytes){0};
}

static bool make_room(Bytes *bytes, size_t more) {
    if (bytes->failed || more <= bytes->capacity - bytes->size) return !bytes->failed;
    size_t capacity = 2 * (bytes->size + more) + 4096;
    uint8_t *data = pages_grow(bytes->data, bytes->capacity, capacity);
    bytes->failed = !data;
    if (data) *bytes = (Bytes){data, bytes->size, capacity, false};
    return data;
}

void put_bytes(Bytes *bytes, const void *data, size_t size) {
    if (!size || !make_room(bytes, size)) return;
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

void put_varint(Bytes *bytes, uint64_t value) {
    enum { LONGEST = 9 }; // the ninth byte holds eight bits
    if (!make_room(bytes, LONGEST)) return;
    for (int length = 1; length < LONGEST && value >= 0x80; length++, value >>= 7)
        bytes->data[bytes->size++] = (uint8_t)(value | 0x80);
    bytes->data[bytes->size++] = (uint8_t)value;
}

void put_varints(Bytes *bytes, const uint64_t *values, size_t count) {
    for (size_t index = 0; index < count; index++) put_varint(bytes, values[index]);
}

void put_string(Bytes *bytes, const char *text) {
    enum { TAG_NULL = 0, TAG_UTF8 = 3 };
    put_varint(bytes, text ? TAG_UTF8 : TAG_NULL);
    if (!text) return;
    put_varint(bytes, strlen(text));
    put_bytes(bytes, text, strlen(text));
}

size_t begin_record(Bytes *bytes, unsigned type) {
    size_t start = bytes->size;
    PUT_VARINTS(bytes, 0, type);
    return start;
}

// Nearly every record's size fits the one byte that was kept for it.
void end_record(Bytes *bytes, size_t start) {
    if (!make_room(bytes, WIDE_SIZE_LENGTH)) return;
    uint8_t *record = bytes->data + start;
    size_t size = bytes->size - start;
    if (size < 0x80) {
        *record = (uint8_t)size;
        return;
    }
    memmove(record + WIDE_SIZE_LENGTH, record + 1, size - 1);
    bytes->size += WIDE_SIZE_LENGTH - 1;
    store_wide_size(record, bytes->size - start);
}

void store_wide_size(uint8_t *out, size_t size) {
    for (int index = 0; index < WIDE_SIZE_LENGTH; index++, size >>= 7)
        out[index] = (uint8_t)((size & 0x7f) | (index < WIDE_SIZE_LENGTH - 1 ? 0x80 : 0));
}

#endif
