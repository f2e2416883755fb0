// Growable bytes, which also serve as a vector of structs. Zero is an empty buffer.
// When memory runs out `failed` is set and stays set, and the content stops growing.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
} Buffer;

#define ITEMS(type, buffer) ((type *)(void *)(buffer).data)
#define ITEM_COUNT(type, buffer) ((buffer).size / sizeof(type))
#define PUSH(type, buffer, ...) buffer_append(&(buffer), &(type){__VA_ARGS__}, sizeof(type))

#ifdef __GNUC__
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define PREFETCH(address) ((void)(address))
#endif

bool buffer_grow(Buffer *buffer, size_t more);
void buffer_free(Buffer *buffer);

// Afterwards `data` is not null, even if `more` is zero.
static inline bool buffer_reserve(Buffer *buffer, size_t more) {
    return more < buffer->capacity - buffer->size || buffer_grow(buffer, more);
}

static inline bool buffer_append(Buffer *buffer, const void *bytes, size_t size) {
    if (!buffer_reserve(buffer, size)) return false;
    if (size) memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    return true;
}

static inline void buffer_byte(Buffer *buffer, uint8_t byte) {
    buffer_append(buffer, &byte, 1);
}

static inline void buffer_varint(Buffer *buffer, uint64_t value) {
    if (!buffer_reserve(buffer, 9)) return;
    uint8_t *out = buffer->data + buffer->size;
    for (int written = 0; written < 8 && value > 0x7f; written++, value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    buffer->size = (size_t)(out - buffer->data);
}

// Appends `content`, a type id and a body, behind a size that counts itself.
void buffer_record(Buffer *buffer, const Buffer *content);
