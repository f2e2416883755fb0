// A thread's Python calls, leaf first. May run in a signal handler.
//
// Each run of the evaluator, a C function, leaves a record in its own frame on the C stack: up to
// 3.12 a cframe, and then an entry frame. A call's anchor is the address of that record, which
// places the call among the native frames without any symbols.
//
// A thread can be caught while it links or unlinks a frame, so nothing is taken on trust.
#pragma once

#include "runtimes/cpython/places.h"

typedef struct {
    uintptr_t anchor; // zero if it is not known
    Place place;      // without a function if the frame is to be left out
} Call;

typedef enum { CALLS_WHOLE, CALLS_TOO_DEEP, CALLS_BROKEN } CallsStatus;

typedef struct {
    Call *entries;
    uintptr_t *frames; // optional: the address of each entry's frame
    size_t count, capacity;
    CallsStatus status;
    uintptr_t opcode_address; // of the first call, or zero
    Inquiries batch;          // the last of the entries, until they have their places
} Calls;

bool state_has_calls(const Reader *reader, uintptr_t state);

// Adds those of one thread state. `leaf_end` is where the first native frame ends.
void calls_read(Calls *calls, Reader *reader, uintptr_t state, uintptr_t leaf_end);

// Whether the first one is at an instruction that calls something written in C.
bool calls_end_in_builtin(const Calls *calls, Reader *reader);
