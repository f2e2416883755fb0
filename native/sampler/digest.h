// Hashing, wide enough to stand in for what was hashed. May run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    uint64_t low, high;
} Digest;

// A bijection in which every input bit reaches every output bit.
static inline uint64_t scramble(uint64_t value) {
    value = (value ^ value >> 32) * UINT64_C(0xd6e8feb86659fd93);
    value = (value ^ value >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return value ^ value >> 32;
}

static inline Digest digest_pair(Digest digest, uint64_t first, uint64_t second) {
    uint64_t low = scramble(digest.low ^ first) + digest.high;
    return (Digest){low, scramble(digest.high + second + 1) ^ low};
}

static inline Digest digest_number(Digest digest, uint64_t number) {
    return digest_pair(digest, number, number);
}

enum { DIGEST_LANES = 4, DIGEST_STRIDE = DIGEST_LANES * sizeof(Digest) };

// The CPU works on the lanes at once. The size is a multiple of the stride.
static inline Digest digest_in_lanes(Digest digest, const char *bytes, size_t size) {
    Digest lanes[DIGEST_LANES] = {0};
    for (uint64_t pairs[DIGEST_LANES][2]; size; size -= sizeof pairs, bytes += sizeof pairs) {
        memcpy(pairs, bytes, sizeof pairs);
        for (size_t lane = 0; lane < DIGEST_LANES; lane++)
            lanes[lane] = digest_pair(lanes[lane], pairs[lane][0], pairs[lane][1]);
    }
    for (size_t lane = 0; lane < DIGEST_LANES; lane++)
        digest = digest_pair(digest, lanes[lane].low, lanes[lane].high);
    return digest;
}

static inline Digest digest_bytes(Digest digest, const void *bytes, size_t size) {
    uint64_t word;
    size_t at = size > (size_t)4 * DIGEST_STRIDE ? size - size % DIGEST_STRIDE : 0;
    if (at) digest = digest_in_lanes(digest, bytes, at);
    // Two words at a time, since each step waits for the one before.
    for (uint64_t pair[2]; at + sizeof pair <= size; at += sizeof pair) {
        memcpy(pair, (const char *)bytes + at, sizeof pair);
        digest = digest_pair(digest, pair[0], pair[1]);
    }
    for (; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, (const char *)bytes + at, sizeof word);
        digest = digest_number(digest, word);
    }
    word = 0;
    memcpy(&word, (const char *)bytes + at, size - at);
    return digest_number(digest_number(digest, word), size);
}

static inline bool digests_equal(Digest one, Digest other) {
    return one.low == other.low && one.high == other.high;
}
