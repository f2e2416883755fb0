// A new program inherits that a signal is ignored, but not a handler, and the sampler has a handler
// for those that it borrows. So they are really ignored while a program is started.
// May run in a signal handler, and after vfork.
#pragma once

#include <signal.h>
#include <stddef.h>

typedef struct {
    struct {
        int number;
        struct sigaction handler;
    } signals[3];
    size_t count;
} IgnoredSignals;

void ignored_signals_reveal(IgnoredSignals *ignored);
// Keeps errno.
void ignored_signals_hide(const IgnoredSignals *ignored);
