// The registers of a thread that is blocked, found without stopping or waking it.
//
// /proc gives only its stack pointer and pc. Code that is built with frame pointers needs a third
// register, so the stack is searched for the frame record that it must point to.
// Not for signal handlers.
#pragma once

#include <sys/types.h>

#include "unwind/walker.h"

typedef enum { TASK_RUNNABLE, TASK_BLOCKED, TASK_GONE } TaskState;

// `fd` is the thread's open `syscall` file. The registers are set if it is blocked.
TaskState blocked_registers(int fd, Registers *registers);

// Adds the frame pointer to `walker->registers` if a walk would need it. The walker must then be
// started anew.
void blocked_recover_frame_pointer(Walker *walker, const Target *target);
