// A lock that a forked child finds free, whoever held it in the parent. Its holder cannot be
// cancelled. Not for signal handlers.
#pragma once

#include <pthread.h>

#include "sampler/kernel.h"

// Starts as zero.
typedef struct {
    atomic_uint holder; // a pid
    int cancel_state;
} ProcessLock;

static inline void process_lock(ProcessLock *lock) {
    unsigned pid = (unsigned)getpid();
    while (atomic_exchange(&lock->holder, pid) == pid)
        futex_wait(&lock->holder, pid, now_ns() + NS_PER_SECOND);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &lock->cancel_state);
}

static inline void process_unlock(ProcessLock *lock) {
    int cancel_state = lock->cancel_state;
    lock->holder = 0;
    futex_wake(&lock->holder);
    pthread_setcancelstate(cancel_state, NULL);
}
