// Samples one thread of another process, and accounts for its CPU time and its elapsed time.
//
// Its clock says how many samples it owes. A blocked thread's stack is read where it lies. A
// running one's comes from perf's copies, or from a stop where those will not do: for Python, for
// stacks that reach beyond the copy, and for time in the kernel that perf may not count.
#pragma once

#include "outside/scene.h"

// What the threads of a process share.
typedef struct {
    Scene *scene;
    uint64_t cpu_interval_ns, wall_interval_ns; // zero for what is not sampled
    bool has_perf, can_stop;
    PerfAttributes perf;
    size_t copier_count;
    uint64_t seen_cpu_ns; // on the clocks of all threads
} Books;

// The stack of a blocked thread, and the wall samples that share it.
typedef struct {
    Trace *trace;
    TaskClock clock; // while the thread's shows this, the stack holds
    unsigned looks;
    uint64_t samples, first_ns, last_ns;
} Sleep;

typedef struct {
    Task task;
    TaskClock clock;
    int64_t unpaid_ns;                // CPU time that no sample stands for yet
    uint64_t wall_owed, wall_paid_ns; // samples for which it was runnable, and when it last paid
    uint64_t blocked_ns;              // when it was last seen blocked
    uint64_t doubted_ns;              // its clock at a stop that could not pay; see `account_look`
    Sleep sleep;
    Copier copier;
    uint64_t copied_ns;          // CPU time that the next copy pays for
    uint64_t used_ns, missed_ns; // in all, and unseen by perf
    uint64_t refusals;           // of stops, in a row
    bool needs_stops, needs_holding, is_stopping;
} Account;

// A new thread owes for all its time, and any other from now on.
void account_open(Account *account, Books *books, pid_t tid, bool is_new);
// Counts what it still owes as lost.
void account_close(Account *account, Books *books);

// `instants` of wall sampling have passed since the last look. False if the thread is gone. If
// `is_stopping` is set afterwards, its stop must be passed on. If that sets `doubted_ns`, let the
// thread run for a moment, look once more, and clear it.
bool account_look(Account *account, Books *books, uint64_t instants);
// Releases the thread.
void account_take_stop(Account *account, Books *books, const Stop *stop);

// Writes the samples of a sleep that began before this time.
void account_flush(Account *account, Books *books, uint64_t before_ns);
