// A language runtime in the target, which knows frames that the walker cannot see.
#pragma once

#include "unwind/stack.h"
#include "writer/namer.h"

typedef struct Runtime {
    Namer namer;
    const char *_Atomic name; // as `jfrtool.Process` has it; null until it is found in the target
    FrameOrigin origin;
    // Takes the place of `stack_add_native`. May run in a signal handler, on many threads at once.
    WalkState (*walk)(struct Runtime *runtime, Stack *stack);
} Runtime;
