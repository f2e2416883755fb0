// With a second thread, libc's fork waits for malloc's locks. If a signal handler that has
// interrupted malloc calls it, that wait is for ever. A program with no threads of its own may rely
// on there being no such wait. May run in a signal handler.
#pragma once

#include <sys/types.h>

// Calls `fork` as libc would run it without the writer thread, where that matters.
pid_t fork_as_if_alone(pid_t (*fork)(void));
