// What the interpreter knows of a thread, found by reading memory. May run in a signal handler.
#pragma once

#include "runtimes/cpython/objects.h"
#include "unwind/stack.h"

enum { MOST_STATES = 8 };

// A thread has a state for each interpreter in which it runs Python code, the newest first.
typedef struct {
    size_t count;
    uintptr_t entries[MOST_STATES];
} States;

void find_states(Reader *reader, const WalkedThread *thread, States *states);

// The name that the `threading` module has for it, or zero.
TextId find_thread_name(Reader *reader, pid_t tid, const States *states, bool is_blocked);
// For a sample that was taken as the thread started or ended.
TextId latest_thread_name(const Memo *memo, pid_t tid);
