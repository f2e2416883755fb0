// The `alloc` engine: samples allocations by their bytes, and records when the sampled are freed.
//
// A block of at least one interval is recorded with its size. Smaller ones line up, thread by
// thread, and one random byte is picked in each interval of that line; the block that has it is
// recorded as weighing the interval. So every byte has the same chance, whatever the pattern.
//
// The hooks report here, and so can a runtime that has an allocator of its own. All of this may run
// wherever malloc may, keeps errno, and does nothing while the engine is off.
#pragma once

#include "engines/engine.h"
#include "engines/ledger.h"

extern const HookList allocation_hooks;

// Whether this session asks for allocations, and they have not been left to a runtime.
bool allocations_are_sampled(void);
// For a runtime that gives `alloc` a meaning of its own. Only `nativemem` then starts this engine.
void allocations_leave_to_runtime(void);

// One thread's place in its line of bytes.
typedef struct {
    size_t until_stop; // the picked byte, or else the end of the interval
    size_t after_pick; // bytes of the interval that follow the picked one; zero once it is passed
    uint64_t random;
    unsigned setting; // the `allocations_setting` that this is for
    unsigned mutes;
    unsigned reports; // by which a hook sees that one inside it has reported the block
} AllocationLine;

extern THREAD_LOCAL AllocationLine allocation_line;
extern atomic_uint allocations_setting; // changes with the interval

// The rare turns of the inline functions.
void allocations_weigh(const void *block, size_t size);
void allocations_look_up(const void *block, uint64_t moment);

// What the thread gets from malloc and mmap between these is not counted: it is the allocator's
// own supply, or will be reported by `allocations_add`. They nest.
static inline void allocations_mute(void) {
    allocation_line.mutes++;
}

static inline void allocations_unmute(void) {
    allocation_line.mutes--;
}

// `block` may be null.
static inline void allocations_add(const void *block, size_t size) {
    AllocationLine *line = &allocation_line;
    if (!block) return;
    line->reports++;
    if (size < line->until_stop &&
        line->setting == atomic_load_explicit(&allocations_setting, memory_order_relaxed))
        line->until_stop -= size;
    else
        allocations_weigh(block, size);
}

// Before the block is freed. It may be null, or be removed twice.
static inline void allocations_remove(const void *block) {
    if (ledger_might_hold((uintptr_t)block)) allocations_look_up(block, UINT64_MAX);
}

// A call that may fail, such as realloc, is reported afterwards, with the moment before it.
static inline uint64_t allocations_moment(void) {
    return atomic_load_explicit(&ledger_ticks, memory_order_relaxed);
}

static inline void allocations_remove_since(const void *block, uint64_t moment) {
    if (ledger_might_hold((uintptr_t)block)) allocations_look_up(block, moment);
}

// Counts as freeing the old block and allocating the new. A null `block` is a failure.
static inline void allocations_replace(const void *old, const void *block, size_t size,
                                       uint64_t moment) {
    if (block) allocations_remove_since(old, moment);
    allocations_add(block, size);
}

// For the hooks: `size` bytes of anonymous memory were mapped by a call from `caller`.
void allocations_map(void *start, size_t size, const void *caller);
// Returns whether anything in the range had been sampled.
bool allocations_unmap(void *start, size_t size, uint64_t moment);
// Whether malloc could be hooked.
bool allocation_hooks_are_whole(void);
