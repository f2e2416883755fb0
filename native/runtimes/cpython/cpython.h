// CPython 3.10 to 3.15: puts a thread's Python frames among its native ones.
//
// It calls nothing in the interpreter and only copies from it, so it serves any target, and walks
// any thread that stands still. It looks at each module once, when a stack first runs through it.
// Until one turns out to be an interpreter that it knows, it walks as `stack_add_native` does and
// the runtime has no name.
#pragma once

#include "runtimes/runtime.h"
#include "tracing/variables.h"

// For one target. Null if memory runs out.
Runtime *cpython_create(void);
// Accepts null.
void cpython_destroy(Runtime *runtime);

// For a target that is walked by one thread: later walks note their Python frames in `frames`,
// which has room for a whole stack.
void cpython_note_frames(Runtime *runtime, uintptr_t *frames);
// Then, right after a walk: tells the variables of each Python frame in the stack, leaf first.
void cpython_each_frame(Stack *stack, void (*tell)(void *context, const Variables *variables),
                        void *context);

// The leaf of a stack that waits for the GIL.
static const Frame cpython_gil_frame = {.origin = ORIGIN_PYTHON};

// For the writer. Tells once of an interpreter that it does not know.
void cpython_report(Runtime *runtime, void (*warn)(const char *format, ...));
