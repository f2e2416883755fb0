// Looks at many bytes at once. The top bit of a byte says that a varint goes on after it.
#pragma once

#include <stdint.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define TOP_BITS 0x8080808080808080U

static inline uint64_t load_little_endian(const uint8_t *b) {
    return (uint64_t)b[0] | (uint64_t)b[1] << 8 | (uint64_t)b[2] << 16 | (uint64_t)b[3] << 24 |
           (uint64_t)b[4] << 32 | (uint64_t)b[5] << 40 | (uint64_t)b[6] << 48 |
           (uint64_t)b[7] << 56;
}

// Bit n is the top bit of byte n, for 64 bytes.
static inline uint64_t gather_top_bits(const uint8_t *bytes) {
    uint64_t bits = 0;
#ifdef __SSE2__
    for (int at = 0; at < 64; at += 16)
        bits |= (uint64_t)_mm_movemask_epi8(_mm_loadu_si128((const void *)(bytes + at))) << at;
#else
    for (int at = 0; at < 64; at += 8)
        bits |= (load_little_endian(bytes + at) & TOP_BITS) * 0x0002040810204081U >> 56 << at;
#endif
    return bits;
}

static inline unsigned count_bits(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555U;
    bits = (bits & 0x3333333333333333U) + (bits >> 2 & 0x3333333333333333U);
    return (unsigned)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fU) * 0x0101010101010101U >> 56);
}

// For both, there must be one.
#ifdef __GNUC__
static inline unsigned lowest_bit(uint64_t bits) {
    return (unsigned)__builtin_ctzll(bits);
}

static inline unsigned highest_bit(uint64_t bits) {
    return 63 - (unsigned)__builtin_clzll(bits);
}
#else
static inline unsigned lowest_bit(uint64_t bits) {
    return count_bits(~bits & (bits - 1));
}

static inline unsigned highest_bit(uint64_t bits) {
    for (int shift = 1; shift < 64; shift *= 2) bits |= bits >> shift;
    return count_bits(bits) - 1;
}
#endif
