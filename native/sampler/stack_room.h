// A signal can arrive when the stack has room for its frame, but not for the sampler's handler. A
// fault with SIGSEGV blocked would then kill a program that recovers from stack overflows.
// May run in a signal handler.
#pragma once

#include <errno.h>

#include "sampler/kernel.h"
#include "sampler/platform.h"

// A test holds the deepest path of calls to this size.
enum { HANDLER_STACK_SIZE = 3840, SMALLEST_PAGE = 4096 };

// Whether the stack goes on for `size` bytes, at most a page, below `here`. Changes errno.
static inline bool stack_reaches(uintptr_t here, size_t size) {
    if (here % SMALLEST_PAGE >= size) return true;
    // Given a bad `how`, the kernel reads the set before it refuses.
    syscall(SYS_rt_sigprocmask, -1L, here - size, NULL, (long)(_NSIG / 8));
    return errno != EFAULT;
}

// The handler must start with SIGSEGV open, so that an overflow up to here is the program's to deal
// with. This blocks it. Changes errno.
static inline bool stack_has_room(void) {
    enum { WORD_BITS = 8 * sizeof(long) };
    static const unsigned long faults[_NSIG / WORD_BITS] = {1UL << (SIGSEGV - 1)};
    syscall(SYS_rt_sigprocmask, (long)SIG_BLOCK, faults, NULL, (long)(_NSIG / 8));
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    // A probe that fails is a page fault, which can bring the next sample: that one must not probe.
    static THREAD_LOCAL uintptr_t failed_at;
    bool has_just_failed = failed_at == here;
    bool has_room = !has_just_failed && stack_reaches(here, HANDLER_STACK_SIZE);
    failed_at = has_room || has_just_failed ? 0 : here;
    return has_room;
}
