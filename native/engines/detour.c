#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/detour.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "sampler/kernel.h"
#include "sampler/session.h"
#include "sampler/shortfalls.h"
#include "sampler/stack_room.h"

enum { WIPE_ON_FORK = 18 }; // from Linux 4.14 on, so older headers lack it

// The pid does not always tell a child from its parent: each can be the first of a pid namespace.
static atomic_bool *_Atomic is_original;

void detours_allow(void) {
    static atomic_bool unwiped;
    if (!is_original) {
        void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page != MAP_FAILED) madvise(page, 1, WIPE_ON_FORK);
        is_original = page == MAP_FAILED ? &unwiped : page;
    }
    *is_original = true;
}

bool detour_begin(Detour *detour) {
    if (!is_original || !*is_original) return false;
    detour->saved_errno = errno;
    // Unlike sigfillset, this also holds off the signal by which libc cancels threads.
    sigset_t all;
    memset(&all, 0xff, sizeof all);
    change_signal_mask(SIG_BLOCK, &all, &detour->mask);
    if (session_is_here()) return true;
    detour_end(detour);
    return false;
}

bool detour_begin_sample(Detour *detour) {
    if (!detour_begin(detour)) return false;
    if (stack_reaches((uintptr_t)__builtin_frame_address(0), SMALLEST_PAGE)) return true;
    count_loss(LOSS_STACK_FULL, 1);
    detour_end(detour);
    return false;
}

void detour_end(const Detour *detour) {
    change_signal_mask(SIG_SETMASK, &detour->mask, NULL);
    errno = detour->saved_errno;
}

#endif
