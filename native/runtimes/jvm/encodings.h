// HotSpot's own ways to write numbers and text. All of this may run in a signal handler.
#pragma once

#include "runtimes/jvm/hotspot.h"

typedef struct {
    const uint8_t *at, *end;
} Numbers;

// One to five bytes, of which all but the last are large. Past the end, bytes count as zero.
static inline uint32_t numbers_next(Numbers *numbers, const Hotspot *vm) {
    uint32_t sum = 0;
    for (unsigned shift = 0; shift < 30 && numbers->at < numbers->end; shift += 6) {
        uint32_t byte = *numbers->at++;
        sum += (byte - vm->numbers_avoid_zero) << shift;
        if (byte < 192) break;
    }
    return sum;
}

// Negative numbers come out as they wrap around.
static inline uint32_t numbers_next_signed(Numbers *numbers, const Hotspot *vm) {
    uint32_t folded = numbers_next(numbers, vm);
    return folded >> 1 ^ -(folded & 1);
}

// Turns Java's modified UTF-8 into a C string in UTF-8, in place, and returns its length. There
// must be room for the terminator.
static inline size_t text_to_utf8(char *text, size_t size) {
    uint8_t *in = (uint8_t *)text, *out = in, *end = in + size;
    while (in < end) {
        if (end - in >= 6 && in[0] == 0xed && in[1] >> 4 == 0xa && in[3] == 0xed &&
            in[4] >> 4 == 0xb) {
            unsigned high = (in[1] & 0xfU) << 6 | (in[2] & 0x3fU);
            unsigned code = 0x10000 + (high << 10 | (in[4] & 0xfU) << 6 | (in[5] & 0x3fU));
            *out++ = (uint8_t)(0xf0 | code >> 18);
            for (int shift = 12; shift >= 0; shift -= 6)
                *out++ = (uint8_t)(0x80 | (code >> shift & 0x3f));
            in += 6;
        } else {
            *out++ = *in ? *in : '?';
            in++;
        }
    }
    *out = 0;
    return (size_t)(out - (uint8_t *)text);
}
