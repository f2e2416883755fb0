// What the sampler reads from /proc, without malloc. Not for signal handlers.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Calls `visit` for each entry of `folder` that is a number; `fd` is the open folder.
void procfs_each_number(const char *folder, void (*visit)(int number, int fd));

// Empty if it cannot be read.
void procfs_read_text(const char *path, char *text, size_t capacity);

// Of this process's threads. The name is empty, and the letter of the state zero, on failure.
int procfs_open_thread_file(pid_t tid, const char *name);
void procfs_thread_name(pid_t tid, char *name, size_t capacity);
char procfs_thread_state(pid_t tid);

bool procfs_is_traced(void);
// Each is zero if it cannot be told.
long procfs_seccomp_filter_count(void);
size_t procfs_thread_count(void);
// Whether all the other threads have ended, and if so the main one's wait status.
bool procfs_caller_is_left_over(int *status);
// Whether the signal is pending for the thread, and blocked by it.
bool procfs_thread_holds_back(pid_t tid, int signal);
