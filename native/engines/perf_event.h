// The kernel's perf events, for a thread of any process: opening one, and reading its ring.
// What is inline may run in a signal handler.
#pragma once

#include <linux/perf_event.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct perf_event_attr PerfAttributes;

// A descriptor, or a negated errno.
int perf_open(const PerfAttributes *attributes, pid_t tid);
// Zero or an errno: whether the caller could open it on itself, without being killed for trying.
int perf_try(const PerfAttributes *attributes);
// Why it failed with this errno, and what to change.
void perf_explain(const PerfAttributes *attributes, int error, char *text, size_t capacity);

// The mapping keeps the event alive once its descriptor is closed. A forked child does not get it.
typedef struct {
    struct perf_event_mmap_page *header;
    const volatile uint64_t *words;
    size_t size; // of the words, in bytes
} PerfRing;

// Zero or an errno. `size` is a power of two. An event that writes backward overwrites its oldest
// records; any other waits for `data_tail` to move.
int perf_ring_map(PerfRing *ring, int fd, const PerfAttributes *attributes, size_t size);
void perf_ring_unmap(PerfRing *ring);

static inline uint64_t perf_ring_head(const PerfRing *ring) {
    uint64_t head = *(const volatile __u64 *)&ring->header->data_head;
    atomic_thread_fence(memory_order_acquire);
    return head;
}

// Records are made of whole words.
static inline uint64_t perf_ring_word(const PerfRing *ring, uint64_t position, size_t index) {
    return ring->words[(position / sizeof(uint64_t) + index) & (ring->size / sizeof(uint64_t) - 1)];
}

static inline struct perf_event_header perf_ring_header(const PerfRing *ring, uint64_t position) {
    union {
        uint64_t word;
        struct perf_event_header header;
    } first = {perf_ring_word(ring, position, 0)};
    return first.header;
}
