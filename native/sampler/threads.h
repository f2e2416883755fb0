// The program's threads, each with its alarm, and the account of what they used but was not
// sampled.
//
// A thread is hooked if it tells us when it ends, which is so for those that the hooks start. Any
// other is found by a scan. Only `threads_take_signal` may run in a signal handler.
#pragma once

#include "engines/alarm.h"

typedef struct Thread Thread;

// What a thread that is being created takes along.
typedef struct {
    void (*function)(void);
    void *argument;
    unsigned hidden_blocks;
} Launch;

// Arms every thread, and hooks the caller. `on_last_exit` runs in the last hooked thread to end.
// CPU time that the process used beyond `counted_cpu_ns` is counted as lost.
void threads_start(int signal, uint64_t counted_cpu_ns, void (*on_last_exit)(bool others_remain));
void threads_use_alarms(const AlarmSource *engine, uint64_t interval);
void threads_stop(void);
void threads_change_signal(int signal);
// In a forked child, before anything else.
void threads_forget(void);

// Null if there is no room. The new thread calls `threads_enter`; if there is none, cancel.
Thread *threads_reserve(const Launch *launch);
void threads_cancel(Thread *thread);
Launch threads_enter(Thread *thread);

// False if the signal is the program's. With no context, its samples are lost.
bool threads_take_signal(const siginfo_t *info, const ucontext_t *context);

// For the writer, which has used `own_cpu_ns`: finds new threads, and counts overdue samples.
void threads_review(uint64_t own_cpu_ns, bool is_ending);
