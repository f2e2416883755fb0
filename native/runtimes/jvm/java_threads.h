// The Java threads by their kernel ids, with their names.
//
// A sample keeps the name of its own time, though a thread may take a new one for each request: a
// walk leaves a copy in a ring, where the writer finds it. Only `java_threads_sample` may run in a
// signal handler. The functions that change the table share a lock, and call nothing under it.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { MOST_JAVA_THREADS = 1 << 15, MOST_TIDS = 1 << 22, RECENT_NAMES = 1 << 13 };

typedef struct {
    uintptr_t address; // of HotSpot's JavaThread
    uint64_t id;
    pid_t tid;
    char name[228];
} JavaThread;

// The version is odd while the thread is written, or the slot free.
typedef struct {
    _Atomic uint64_t version;
    JavaThread thread;
} VersionedThread;

// Zero is empty, but for the lock.
typedef struct {
    pthread_mutex_t lock;
    uint64_t changes;
    size_t slot_count, free_count;
    uint16_t free_slots[MOST_JAVA_THREADS];
    _Atomic uint16_t slot_of[MOST_TIDS]; // counted from 1
    struct {
        VersionedThread current;
        uint64_t confirmed; // by which change
        _Atomic uint64_t handle, handle_version;
    } slots[MOST_JAVA_THREADS];
    _Atomic uint64_t last_handle;
    VersionedThread recent[RECENT_NAMES];
} JavaThreads;

// For the thread itself, which knows best.
void java_threads_put(JavaThreads *threads, const JavaThread *thread);
void java_threads_remove(JavaThreads *threads, pid_t tid);

// A survey of all threads. It yields to what they have said since it began.
uint64_t java_threads_begin_survey(JavaThreads *threads);
// Returns whether the thread or its name is news.
bool java_threads_confirm(JavaThreads *threads, uint64_t survey, const JavaThread *thread);
void java_threads_end_survey(JavaThreads *threads, uint64_t survey);

// Gives the address of the JavaThread, or zero, and a handle for its present name.
uintptr_t java_threads_sample(JavaThreads *threads, pid_t tid, uint64_t *handle);
// The thread as it was when the handle was given, or else as it is.
bool java_threads_recall(JavaThreads *threads, pid_t tid, uint64_t handle, JavaThread *thread);
