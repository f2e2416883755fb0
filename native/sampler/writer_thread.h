// The sampler's one thread. It has a descriptor table of its own, so the program neither sees its
// files nor can close them, and it blocks all signals, so it gets none of the program's.
// `writer_thread_nudge` and `writer_thread_await_round` may run in a signal handler.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    // libc's pthread_create, not the hook.
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    // Returns when the next round is due, or zero to end the thread.
    uint64_t (*round)(void);
    // Runs between rounds, and returns when it is next due.
    uint64_t (*tick)(void);
} WriterJob;

// Returns once the first round is over; false if there can be no thread.
bool writer_thread_start(const WriterJob *job);
// Ends the thread after one more round, and returns when the kernel no longer counts it.
void writer_thread_stop(void);
// In a forked child.
void writer_thread_forget(void);

bool writer_thread_is_running(void);
pid_t writer_thread_id(void);
void writer_thread_nudge(void);
// Asks for a tick, not a round.
void writer_thread_wake(void);
// Returns after a whole round that began after this call, or when the writer seems stuck.
void writer_thread_await_round(void);

// For the writer: CPU time used by it and by the writers before it.
uint64_t writer_thread_cpu_ns(void);
