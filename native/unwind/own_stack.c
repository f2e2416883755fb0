#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/own_stack.h"

#include <pthread.h>
#include <sys/auxv.h>

// glibc puts a thread's descriptor at the top of its stack, and notes in it the stack's address
// and then its size. pthread_getattr_np would tell the same, but it locks and allocates.
static bool find_in_descriptor(const Memory *own, Range *stack) {
    enum { LARGEST_DESCRIPTOR = 2560, SMALLEST_STACK = 16 << 10, MOST_ABOVE = 1 << 20, BATCH = 16 };
    uintptr_t descriptor = (uintptr_t)pthread_self(), words[BATCH + 1];
    for (size_t at = 0; at < LARGEST_DESCRIPTOR; at += BATCH * sizeof *words) {
        if (!memory_read(own, descriptor + at, words, sizeof words)) break;
        for (size_t index = 0; index < BATCH; index++) {
            uintptr_t start = words[index], size = words[index + 1];
            *stack = (Range){start, descriptor};
            if (size >= SMALLEST_STACK && size < start && start < descriptor &&
                start + size - descriptor < MOST_ABOVE)
                return true;
        }
    }
    return false;
}

// The auxiliary vector's random bytes lie above every frame. The kernel places no mapping within
// 128 MiB of the top, and the arguments take less than half of that.
static Range initial_stack(void) {
    enum { RESERVED = 64 << 20 };
    uintptr_t top = getauxval(AT_RANDOM);
    return (Range){top > RESERVED ? top - RESERVED : top, top};
}

Range own_stack(const Memory *own) {
    static THREAD_LOCAL volatile Range known;
    if (!known.end) {
        Range found;
        if (!find_in_descriptor(own, &found)) found = initial_stack();
        known.start = found.start;
        known.end = found.end;
    }
    return (Range){known.start, known.end};
}

#endif
