// One thread's stack while it is being put together, leaf first, by the walker alone or by a
// language runtime that places its frames among the walker's. May run in a signal handler.
#pragma once

#include <sys/types.h>

#include "unwind/walker.h"

typedef struct {
    pid_t tid;
    // Set if the walk runs on that thread, in a signal handler or a hook. Otherwise the thread is
    // blocked or stopped, and may be in another process.
    const ucontext_t *context;
    bool is_in_handler;
} WalkedThread;

enum { STACK_SCRATCH_SIZE = 328 << 10 };

typedef struct {
    const Target *target;
    uintptr_t hidden_module; // frames in the module that starts here are left out
    Frame *frames;
    uint32_t count, capacity;
    size_t steps_left;
    WalkedThread thread;
    uint64_t thread_handle; // the runtime may set it, and gets it back to name the thread
    Walker walker;
    // The runtime's. It starts as zero, and lasts from one walk to the next.
    _Alignas(16) uint8_t scratch[STACK_SCRATCH_SIZE];
} Stack;

// Set `walker.registers` first. Frames that were added before, such as the kernel's, stay.
void stack_start(Stack *stack, const WalkedThread *thread);

// False if there is no room, which ends the walk.
bool stack_add(Stack *stack, Frame frame);

// As `walker_next`, without the hidden frames.
bool stack_next_native(Stack *stack, Frame *frame);

// Adds the native frames that remain, and returns why they end.
WalkState stack_add_native(Stack *stack);
