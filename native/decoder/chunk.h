// One chunk: its bytes, its clock and an index of its constant pools.
#pragma once

#include "decoder/layout.h"
#include "decoder/records.h"

typedef struct {
    uint64_t key;
    uint32_t start, end; // of the value, as offsets
} Entry;

typedef struct {
    Buffer entries; // of Entry, oldest first
    IdMap by_key;   // made on first use, as most pools are never asked
} Pool;

typedef struct {
    int64_t start_ns;
    int64_t start_ticks;
    int64_t ticks_per_second;
    double ns_per_tick;
} Clock;

typedef struct {
    int64_t count;
    int64_t first_offset;
    int64_t bytes;
} Malformed;

typedef struct {
    PyObject ob_base;
    Py_buffer view;
    Layout *layout;
    Clock clock;
    Buffer checkpoints;    // offsets, oldest first
    Buffer spans;          // start and end offsets of the runs of intact records
    Pool *pools;           // by type index; null until first needed
    struct Stacks *stacks; // shared by all selections; null until first needed
    Malformed malformed_events;
    Malformed malformed_checkpoints;
    int64_t unresolved_stacks;
    bool out_of_memory; // look-ups give ABSENT from then on, so check before trusting a result
} Chunk;

extern PyType_Spec chunk_spec;

// The type's pool, ready for look-ups. It is empty if memory ran out.
const Pool *chunk_pool(Chunk *chunk, const Type *type);

static inline Cursor chunk_cursor(const Chunk *chunk, const uint8_t *at) {
    return (Cursor){at, (const uint8_t *)chunk->view.buf + chunk->view.len, false};
}

static inline Cursor chunk_entry(const Chunk *chunk, const Pool *pool, uint32_t entry) {
    return chunk_cursor(chunk, (const uint8_t *)chunk->view.buf +
                                   ITEMS(Entry, pool->entries)[entry].start);
}

// The value with that key; a failed cursor if there is none.
Cursor chunk_constant(Chunk *chunk, const Type *type, uint64_t key);

// Follows references and naming fields from a field to the string that names its value: from a
// class to its name's symbol to that symbol's text. A failed cursor if the trail ends.
Cursor chunk_text(Chunk *chunk, const Field *field, Cursor cursor);

void note_malformed(Malformed *malformed, uint64_t offset, uint64_t bytes);
PyObject *malformed_object(const Malformed *malformed);

// Both keep the smallest and largest values, which mean "none" and "forever".
int64_t clock_span_ns(const Clock *clock, int64_t ticks);
int64_t clock_epoch_ns(const Clock *clock, int64_t ticks);
