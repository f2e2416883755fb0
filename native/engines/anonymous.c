#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/anonymous.h"

#include <stdatomic.h>

#include "sampler/digest.h"

enum { BUCKETS = 4096, WAYS = 8 };

static _Atomic uintptr_t buckets[BUCKETS][WAYS];
static atomic_bool is_used;

void anonymous_add(uintptr_t start) {
    if (!is_used) is_used = true;
    uint64_t hash = scramble(start);
    _Atomic uintptr_t *bucket = buckets[hash % BUCKETS];
    for (size_t way = 0; way < WAYS; way++) {
        uintptr_t found = bucket[way];
        if (found == start ||
            (!found && atomic_compare_exchange_strong(&bucket[way], &found, start)))
            return;
    }
    bucket[hash / BUCKETS % WAYS] = start;
}

bool anonymous_remove(uintptr_t start) {
    _Atomic uintptr_t *bucket = buckets[scramble(start) % BUCKETS];
    bool was_there = false;
    for (size_t way = 0; way < WAYS; way++)
        if (start && bucket[way] == start)
            was_there |= atomic_compare_exchange_strong(&bucket[way], &(uintptr_t){start}, 0);
    return was_there;
}

void anonymous_clear(void) {
    if (atomic_exchange(&is_used, false)) memset((void *)buckets, 0, sizeof buckets);
}

#endif
