// Remembers numbers by hashed keys, and may forget any of them. Any number of signal handlers may
// use it at once: an entry that two of them write together matches neither key.
#pragma once

#include <stdatomic.h>

#include "sampler/digest.h"

enum { MEMO_SIZE = 1 << 14 };

// Zero is empty.
typedef struct {
    struct {
        _Atomic uint64_t value, check;
    } entries[MEMO_SIZE];
} Memo;

typedef enum {
    MEMO_PLACE = 1,
    MEMO_FUNCTION,
    MEMO_TEXT,
    MEMO_STATE,
    MEMO_THREADS,
    MEMO_THREAD_NAME
} MemoTopic;

static inline uint64_t memo_key(MemoTopic topic, uint64_t first, uint64_t second) {
    return scramble(scramble(scramble(topic) + first) + second);
}

static inline void memo_prefetch(const Memo *memo, uint64_t key) {
    __builtin_prefetch(&memo->entries[key % MEMO_SIZE]);
}

// Zero if it is not known.
static inline uint64_t memo_get(const Memo *memo, uint64_t key) {
    uint64_t value = memo->entries[key % MEMO_SIZE].value;
    return (memo->entries[key % MEMO_SIZE].check ^ scramble(value)) == key ? value : 0;
}

static inline void memo_put(Memo *memo, uint64_t key, uint64_t value) {
    memo->entries[key % MEMO_SIZE].value = value;
    memo->entries[key % MEMO_SIZE].check = key ^ scramble(value);
}
