// The variables of a Python frame, in this process or another. Not for signal handlers.
#pragma once

#include "runtimes/cpython/objects.h"
#include "tracing/variables.h"

// From 3.14 on, a frame's references have flags in their lowest bits.
static inline uintptr_t untagged(uintptr_t reference) {
    return reference & ~(uintptr_t)3;
}

// Adds those that have a value. The frame of a module or class body has none.
void read_locals(Reader *reader, uintptr_t frame, Variables *variables);
