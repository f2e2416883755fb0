// What the sampler reads from /proc, without malloc. Not for signal handlers.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Calls `visit` for each entry of `folder` that is a number; `fd` is the open folder.
void procfs_each_number(const char *folder, void (*visit)(int number, int fd));

// Zero if it cannot be told.
size_t procfs_thread_count(void);
// Whether all the other threads have ended, and if so the main one's wait status.
bool procfs_caller_is_left_over(int *status);
// Whether the signal is pending for the thread, and blocked by it.
bool procfs_thread_holds_back(pid_t tid, int signal);
