// The pool ids of a file being written. The JDK takes an id to mean the same in every chunk, and
// splits a method that has two; so ids go by content, and last for the whole file.
#pragma once

#include "decoder/binding.h"
#include "decoder/tables.h"

typedef struct {
    uint64_t id;
    uint32_t chunk; // the last one that used this content
    uint32_t uses;  // by that chunk
} Identity;

typedef struct {
    PyObject ob_base;
    Interner contents;
    Buffer identities; // of Identity, by content
    Buffer last_ids;   // of uint64_t, by series
    uint32_t chunk;    // the one being written, from 1
} Identities;

extern PyType_Spec identities_spec;

// An id that nothing else in the series has. 0 on failure.
uint64_t identities_fresh(Identities *identities, uint32_t series);

// The record for some content, with this use counted. Null on failure; valid until the next call.
Identity *identities_use(Identities *identities, uint32_t series, const uint8_t *content,
                         size_t size);
