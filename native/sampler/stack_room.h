// A signal can arrive when the stack has room for its frame, but not for the sampler's handler. A
// fault with SIGSEGV blocked would then kill a program that recovers from stack overflows.
// For signal handlers only.
#pragma once

#include <errno.h>

#include "sampler/kernel.h"

enum { HANDLER_STACK_SIZE = 2560, SMALLEST_PAGE = 4096 };

// The handler must start with SIGSEGV open, so that an overflow up to here is the program's to deal
// with. This blocks it. Changes errno.
static inline bool stack_has_room(void) {
    enum { WORD_BITS = 8 * sizeof(long) };
    static const unsigned long faults[_NSIG / WORD_BITS] = {1UL << (SIGSEGV - 1)};
    syscall(SYS_rt_sigprocmask, (long)SIG_BLOCK, faults, NULL, (long)(_NSIG / 8));
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (here % SMALLEST_PAGE >= HANDLER_STACK_SIZE) return true;
    // Given a bad `how`, the kernel reads the set before it refuses.
    syscall(SYS_rt_sigprocmask, -1L, here - HANDLER_STACK_SIZE, NULL, (long)(_NSIG / 8));
    return errno != EFAULT;
}
