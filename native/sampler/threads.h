// The program's threads, and the engines that keep something for each of them.
//
// A thread is hooked if it tells us when it ends, which is so for those that the hooks start. Any
// other is found by a scan. Only `threads_take_signal` and `threads_own_slot` may run in a signal
// handler.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <ucontext.h>

enum { MOST_THREADS = 1 << 15 };

typedef struct Thread Thread;

// What a thread that is being created takes along.
typedef struct {
    void (*function)(void);
    void *argument;
    unsigned hidden_blocks;
} Launch;

// What a watcher knows of a thread.
typedef struct {
    pid_t tid;
    uint32_t slot;   // its place in the watcher's own table
    uint64_t cpu_ns; // as read just now, or last if the thread is gone
} Watched;

typedef struct {
    const siginfo_t *info;
    const ucontext_t *context; // null if the program has waited for the signal
    uint32_t slot;             // the caller's, if perf events are in use
} Delivery;

typedef enum { END_OF_WATCH, END_OF_THREAD, END_UNSEEN } WatchEnd;

// The first member of its owner's state. Only `take` and `await` run without the table's lock.
typedef struct Watcher {
    void (*begin)(struct Watcher *watcher, const Watched *thread);
    // At END_OF_THREAD the thread is the caller, and `mask` is its own.
    void (*end)(struct Watcher *watcher, const Watched *thread, WatchEnd why, const sigset_t *mask);
    // True if it is from the watcher's timer. Late signals come even after the watch has ended.
    bool (*take)(struct Watcher *watcher, const Delivery *delivery);
    // For the writer, before each flush.
    void (*review)(struct Watcher *watcher, const Watched *thread, bool is_ending);
    // Optional, after those: with what the process had used before them, less the writer's share.
    void (*sum_up)(struct Watcher *watcher, uint64_t process_cpu_ns);
    // Optional: in a new thread, before the program's code.
    void (*await)(struct Watcher *watcher, uint32_t slot);
} Watcher;

// Hooks the caller. `on_last_exit` runs in the last hooked thread to end.
void threads_start(int signal, uint64_t counted_cpu_ns, void (*on_last_exit)(bool others_remain));
// It watches every thread until `threads_stop`, and must last for ever.
void threads_add_watcher(Watcher *watcher);
void threads_stop(void);
// Ends every watch and begins it anew.
void threads_change_signal(int signal);
// In a forked child, before anything else.
void threads_forget(void);

// For watchers: the signal to ask for, and the CPU time that earlier images have accounted for.
int threads_signal(void);
uint64_t threads_counted_cpu_ns(void);
uint64_t threads_random(void);
// Zeroed room for each slot, or null. It is never freed, since a late signal may need it.
void *threads_new_table(size_t entry_size);
// MOST_THREADS if the caller is not in the table.
uint32_t threads_own_slot(void);

// Null if there is no room. The new thread calls `threads_enter`; if there is none, cancel.
Thread *threads_reserve(const Launch *launch);
void threads_cancel(Thread *thread);
Launch threads_enter(Thread *thread);

// False if the signal is the program's. With no context, its samples are lost.
bool threads_take_signal(const siginfo_t *info, const ucontext_t *context);

// For the writer, which has used `own_cpu_ns`: finds new threads, and has the watchers review all.
void threads_review(uint64_t own_cpu_ns, bool is_ending);
