// A queue of bytes between one producer and one consumer, which never wait for each other.
// May run in a signal handler.
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    uint8_t *data;
    size_t capacity;
    _Atomic uint64_t written, read; // totals, which only grow
    _Atomic uint64_t origin;        // a position that lies at the start of the data
} Ring;

static inline size_t ring_used(const Ring *ring) {
    return ring->written - ring->read;
}

static inline size_t ring_offset(const Ring *ring, uint64_t position) {
    return (size_t)((position - ring->origin) % ring->capacity);
}

static inline size_t ring_part_before_wrap(const Ring *ring, size_t offset, size_t size) {
    size_t room = ring->capacity - offset;
    return size < room ? size : room;
}

// There must be room. The consumer sees all of the bytes at once.
static inline void ring_push(Ring *ring, const void *bytes, size_t size) {
    uint64_t position = ring->written;
    // An empty ring starts over, on pages that it has touched already.
    if (position == ring->read) ring->origin = position;
    size_t offset = ring_offset(ring, position), part = ring_part_before_wrap(ring, offset, size);
    memcpy(ring->data + offset, bytes, part);
    memcpy(ring->data, (const uint8_t *)bytes + part, size - part);
    ring->written = position + size;
}

static inline void ring_pop(Ring *ring, void *bytes, size_t size) {
    uint64_t position = ring->read;
    size_t offset = ring_offset(ring, position), part = ring_part_before_wrap(ring, offset, size);
    memcpy(bytes, ring->data + offset, part);
    memcpy((uint8_t *)bytes + part, ring->data, size - part);
    ring->read = position + size;
}
