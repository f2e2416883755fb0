// The addresses whose allocation was recorded, until their free has been recorded too.
//
// An entry is made with the allocation, and is itself what carries the free to the writer. So a
// free needs no room in any buffer, and cannot be lost. Each change gets a later time than the one
// before, by which readers tell the lives of one address apart.
//
// The inline functions may run anywhere. The others take a lock, so signals must be blocked.
#pragma once

#include <stdatomic.h>

#include "writer/recording.h"

// Counts of entries by the hash of their address, which spare nearly every free the lock.
enum { COARSE_FILTER_BITS = 14 };
extern _Atomic uint8_t ledger_coarse_filter[1 << COARSE_FILTER_BITS];
extern _Atomic uint64_t ledger_ticks; // of the latest change

static inline uint64_t ledger_hash(uintptr_t address) {
    return address * UINT64_C(0x9e3779b97f4a7c15);
}

static inline bool ledger_might_hold(uintptr_t block) {
    size_t index = ledger_hash(block) >> (64 - COARSE_FILTER_BITS);
    return atomic_load_explicit(&ledger_coarse_filter[index], memory_order_relaxed);
}

// A closer look, after `ledger_might_hold`. It takes no lock either.
bool ledger_likely_holds(uintptr_t block);

// False if there is no memory for it.
bool ledger_open(void);
void ledger_close(void);
// In a forked child.
void ledger_forget(void);

// Returns the time of the allocation, or zero if there is no room. An entry that already has this
// address is released. `receipt` is the collector's, for the allocation's event.
uint64_t ledger_add(uintptr_t address, uint64_t receipt);
// Releases the entries in a range that were made by `until_ticks`, and returns whether there were
// any. Later ones belong to another thread, which got the memory as soon as it was free.
bool ledger_release(uintptr_t start, size_t size, uint64_t until_ticks);

// The address as events have it.
uint64_t ledger_label(uintptr_t address);

// For the writer: the frees of all allocations that it has drained, and of no others. So wherever a
// file is cut, at its start or its end, no block that was already freed passes for a leak.
void ledger_write_frees(Recording *recording);
