// Under `-X perf`, the evaluator is called through a few generated instructions for each function.
// May run in a signal handler.
#pragma once

#include "unwind/walker.h"

// Some have no frame pointer, so the walker's guess fails or skips frames. Call this after a step
// from generated code, and it takes the step again if the code was such a trampoline.
void correct_step_from_trampoline(Walker *walker, const Frame *frame);
