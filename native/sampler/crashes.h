// Records the crash that kills the program, and then lets it die as it would have.
//
// The sampler never stands between the kernel and a handler that the program means to keep, so a
// runtime that lives on faults, as a JVM does, is neither slowed nor confused. It only takes the
// place of the default action, which most handlers end by restoring. Having written the file, it
// restores that itself and queues the same signal again, with the same details and registers.
//
// All of it may run in a signal handler.
#pragma once

#include <stdbool.h>

void crashes_start(void);
void crashes_stop(void);

// Around each of the program's calls that set or read an action, so that it meets only its own.
void crashes_step_aside(int signal);
void crashes_step_in(int signal);

void crashes_before_abort(void);

// Before the process ends in another way: a crash that is being recorded came first.
void crashes_let_finish(void);
