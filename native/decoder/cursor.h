// The one way that the decoder reads bytes. A read past the end gives zero and sets `failed`,
// which stays set, so a caller can read a whole value and check once.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "decoder/bits.h"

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
enum { LONGEST_VARINT = 9 };

// For a caller that knows LONGEST_VARINT bytes to be left.
static inline uint64_t unchecked_varint(const uint8_t **at) {
    const uint8_t *bytes = *at;
    uint64_t value = bytes[0], byte = value;
    int size = 1;
    // Subtracting one cancels the top bit of the byte before.
    for (; size < LONGEST_VARINT && byte >= 0x80; size++) {
        byte = bytes[size];
        value += (byte - 1) << 7 * size;
    }
    *at = bytes + size;
    return value;
}

static inline uint64_t cursor_varint(Cursor *cursor) {
    if (cursor_left(cursor) >= LONGEST_VARINT) return unchecked_varint(&cursor->at);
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

// Most of a recording is runs of varints, so this counts their last bytes, 64 bytes at a time.
static inline void cursor_skip_varints(Cursor *cursor, uint64_t count) {
    while (count >= 8 && cursor_left(cursor) >= 64) {
        uint64_t goes_on = gather_top_bits(cursor->at), ends = ~goes_on;
        uint64_t eight_go_on = goes_on & goes_on >> 1;
        eight_go_on &= eight_go_on >> 2;
        eight_go_on &= eight_go_on >> 4;
        // A ninth byte ends a varint whatever its top bit, so stop before the first that has one.
        if (eight_go_on) ends &= ((uint64_t)1 << lowest_bit(eight_go_on)) - 1;
        unsigned found = count_bits(ends);
        if (!found) {
            cursor->at += 9;
            count--;
        } else if (found < count) {
            cursor->at += highest_bit(ends) + 1;
            count -= found;
        } else {
            while (--count > 0) ends &= ends - 1;
            cursor->at += lowest_bit(ends) + 1;
        }
    }
    while (count-- > 0 && !cursor->failed) cursor_varint(cursor);
}
