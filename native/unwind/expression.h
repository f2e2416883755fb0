// DWARF expressions, as PLT stubs, signal frames and realigned stacks use them.
// May run in a signal handler.
#pragma once

#include "unwind/cpu.h"
#include "unwind/stream.h"

// `code` is at the expression's length. Its stack starts with `*first`, if given.
bool expression_evaluate(Stream code, View *view, const Registers *registers,
                         const uintptr_t *first, uintptr_t *result);
