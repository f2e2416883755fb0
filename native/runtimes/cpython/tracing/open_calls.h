// Traced calls that have begun and not yet ended, by the address of their frame. A list for each
// thread would not do: generators and greenlets end in any order, and on any thread.
#pragma once

#include "runtimes/cpython/tracing/functions.h"

typedef struct OpenCall {
    uintptr_t frame;
    uint64_t run;
    Timing timing;
    Object *watch, *code; // both owned, or null: for a generator that may end unseen
    struct OpenCall *next;
} OpenCall;

// Null if memory runs out. An earlier call with that frame must have been removed.
OpenCall *open_calls_add(uintptr_t frame);
// Only the thread that runs or frees a frame may use its call.
OpenCall *open_calls_find(uintptr_t frame);
// Accepts null.
void open_calls_remove(OpenCall *call);
// For a new interpreter, when the objects of the last one are gone. Needs no GIL.
void open_calls_forget(void);
