// The rare turn that a hook takes to record something. No signal handler runs meanwhile, so none
// can jump out, fork, or ask for a lock that the hook holds. May run in a signal handler.
#pragma once

#include <signal.h>
#include <stdbool.h>

typedef struct {
    sigset_t mask;
    int saved_errno;
} Detour;

// When an engine starts. Not for signal handlers.
void detours_allow(void);

// False if the process has no session. That includes a forked child while its fork handlers run,
// which lacks the sampler's memory but has not yet been told.
bool detour_begin(Detour *detour);
// The same, to walk the stack. Also false if that has no room for it, which is counted as a loss.
bool detour_begin_sample(Detour *detour);
// Restores errno too.
void detour_end(const Detour *detour);
