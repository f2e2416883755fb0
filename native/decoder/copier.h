// Copies events out of one chunk with the constants that they refer to, renumbering types, pool
// ids and ticks by a plan that Python makes. It needs to know no type, so it keeps them all.
#pragma once

#include "decoder/chunk.h"
#include "decoder/identities.h"

typedef struct {
    int position;              // in the old type
    uint64_t default_event_id; // if not 0, the field holds an event type's id, or else gets this
    const char *stand_in; // if set, a missing constant is replaced by a blank one with this text

    // As in Python's `Edit`.
    PyObject *rewrite;
    int context;
    const char *replacement;
    Py_ssize_t replacement_size;
} FieldPlan;

typedef struct {
    uint64_t new_id;
    int is_event, is_symbol;
    uint32_t series;     // types of one name draw pool ids from one series
    uint64_t missing_id; // what a reference to a missing constant becomes; ids count up from it
    FieldPlan *fields;   // in their new order

    uint64_t *id_of_entry; // see `Progress` in copier.c
    Buffer entries;        // of the new pool
    uint64_t entry_count;
} TypePlan;

typedef struct {
    PyObject ob_base;
    Chunk *chunk;
    Identities *identities;
    PyObject *description; // owns the stand-ins
    TypePlan *plans;       // by type index
    int64_t origin_ns;     // the new tick 0; a new tick is a nanosecond

    Buffer scratch;  // a stack of the values being built
    Buffer deferred; // entries that have an id, but are yet to be copied
    bool failed;
} Copier;

extern PyType_Spec copier_spec;

// Each sets `failed` if memory runs out.
void copy_event(Copier *copier, uint64_t offset, Buffer *events);
void copy_pinned(Copier *copier, const Type *type, uint64_t key, uint64_t new_id);
void copy_deferred(Copier *copier);
