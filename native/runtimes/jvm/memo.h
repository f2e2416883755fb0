// A cache that any number of signal handlers may share. It may forget anything at any time. An
// entry's seal covers its key and its value, so one that two handlers wrote at once matches no key.
#pragma once

#include <stdatomic.h>

#include "sampler/digest.h"

typedef struct {
    uint64_t first, second;
} MemoValue;

typedef struct {
    _Alignas(32) _Atomic uint64_t seal;
    _Atomic uint64_t first, second;
} MemoEntry;

enum { MEMO_SIZE = 1 << 16 };

// Zero is empty.
typedef struct {
    MemoEntry entries[MEMO_SIZE];
} Memo;

// Keeps apart the keys of the memo's users.
typedef enum { MEMO_METHOD = 1, MEMO_NAME, MEMO_TEXT, MEMO_SITE, MEMO_SCOPE, MEMO_ROOT } MemoTopic;

static inline uint64_t memo_key(MemoTopic topic, uint64_t one, uint64_t other) {
    return scramble(scramble(one ^ (uint64_t)topic << 60) + other);
}

static inline uint64_t memo_seal(uint64_t key, MemoValue value) {
    return key ^ scramble(value.first + scramble(value.second));
}

static inline bool memo_get(Memo *memo, uint64_t key, MemoValue *value) {
    MemoEntry *entry = &memo->entries[key % MEMO_SIZE];
    uint64_t seal = atomic_load_explicit(&entry->seal, memory_order_acquire);
    value->first = atomic_load_explicit(&entry->first, memory_order_relaxed);
    value->second = atomic_load_explicit(&entry->second, memory_order_relaxed);
    return seal == memo_seal(key, *value);
}

static inline void memo_put(Memo *memo, uint64_t key, MemoValue value) {
    MemoEntry *entry = &memo->entries[key % MEMO_SIZE];
    atomic_store_explicit(&entry->first, value.first, memory_order_relaxed);
    atomic_store_explicit(&entry->second, value.second, memory_order_relaxed);
    atomic_store_explicit(&entry->seal, memo_seal(key, value), memory_order_release);
}
