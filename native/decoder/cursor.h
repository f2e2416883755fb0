// The one way that the decoder reads bytes. A read past the end gives zero and sets `failed`,
// which stays set, so a caller can read a whole value and check once.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { VARINT_MAX_BYTES = 9 };

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} Cursor;

static inline size_t cursor_left(const Cursor *cursor) {
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(Cursor *cursor) {
    cursor->at = cursor->end;
    cursor->failed = true;
}

static inline void cursor_skip(Cursor *cursor, uint64_t count) {
    if (count > cursor_left(cursor))
        cursor_fail(cursor);
    else
        cursor->at += count;
}

static inline Cursor cursor_at(const uint8_t *data, size_t size, uint64_t offset) {
    Cursor cursor = {data, data + size, false};
    cursor_skip(&cursor, offset);
    return cursor;
}

static inline uint8_t cursor_byte(Cursor *cursor) {
    if (cursor->at < cursor->end) return *cursor->at++;
    cursor->failed = true;
    return 0;
}

static inline uint64_t cursor_big_endian(Cursor *cursor, int bytes) {
    uint64_t value = 0;
    while (bytes-- > 0) value = value << 8 | cursor_byte(cursor);
    return value;
}

// Seven bits a byte, lowest first; a ninth byte gives eight and ends the number.
static inline uint64_t cursor_varint(Cursor *cursor) {
    uint64_t value = 0;
    for (int shift = 0; shift < 56; shift += 7) {
        uint64_t byte = cursor_byte(cursor);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    return value | (uint64_t)cursor_byte(cursor) << 56;
}

// A count of items that take a byte or more each, so no loop outlasts the input.
static inline size_t cursor_count(Cursor *cursor) {
    uint64_t count = cursor_varint(cursor);
    if (count <= cursor_left(cursor)) return (size_t)count;
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t load_little_endian(const uint8_t *b) {
    return (uint64_t)b[0] | (uint64_t)b[1] << 8 | (uint64_t)b[2] << 16 | (uint64_t)b[3] << 24 |
           (uint64_t)b[4] << 32 | (uint64_t)b[5] << 40 | (uint64_t)b[6] << 48 |
           (uint64_t)b[7] << 56;
}

static inline unsigned count_top_bits(uint64_t word) {
    return (unsigned)((word >> 7) * 0x0101010101010101U >> 56);
}

// Most of a recording is runs of varints, so this counts their last bytes a word at a time.
static inline void cursor_skip_varints(Cursor *cursor, uint64_t count) {
    while (count >= 8 && cursor_left(cursor) >= VARINT_MAX_BYTES) {
        uint64_t last_bytes = ~load_little_endian(cursor->at) & 0x8080808080808080U;
        if (!last_bytes) {
            cursor->at += VARINT_MAX_BYTES;
            count--;
            continue;
        }
        count -= count_top_bits(last_bytes);
        uint64_t consumed = last_bytes | last_bytes >> 8;
        consumed |= consumed >> 16;
        cursor->at += count_top_bits(consumed | consumed >> 32);
    }
    while (count-- > 0 && !cursor->failed) cursor_varint(cursor);
}
