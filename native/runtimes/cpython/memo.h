// Remembers numbers by hashed keys, and may forget any of them. Any number of signal handlers may
// use it at once: an entry that two of them write together matches neither key.
#pragma once

#include <stdatomic.h>

#include "sampler/digest.h"

enum { MEMO_SETS = 1 << 13 };

typedef struct {
    _Atomic uint64_t value, check;
} MemoEntry;

// Zero is empty. A set has two entries, or two frames of one stack could keep evicting each other.
typedef struct {
    MemoEntry sets[MEMO_SETS][2];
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
    __builtin_prefetch(memo->sets[key % MEMO_SETS]);
}

static inline uint64_t memo_entry_get(const MemoEntry *entry, uint64_t key) {
    uint64_t value = entry->value;
    return (entry->check ^ scramble(value)) == key ? value : 0;
}

// Zero if it is not known.
static inline uint64_t memo_get(const Memo *memo, uint64_t key) {
    const MemoEntry *set = memo->sets[key % MEMO_SETS];
    uint64_t value = memo_entry_get(&set[0], key);
    return value ? value : memo_entry_get(&set[1], key);
}

static inline void memo_put(Memo *memo, uint64_t key, uint64_t value) {
    MemoEntry *set = memo->sets[key % MEMO_SETS];
    if (!memo_entry_get(&set[0], key)) {
        set[1].value = set[0].value;
        set[1].check = set[0].check;
    }
    set[0].value = value;
    set[0].check = key ^ scramble(value);
}
