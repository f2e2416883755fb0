// A run is all the processes that record to one FILE. They meet in the folder FILE.parts, on which
// each holds a shared flock, and in its file RUN.run: a `RunState`, a line with the options, and
// then a log of warnings. `recorder/run.py` is the other side.
//
// `jfrtool control` reaches that file through the writer's descriptor in /proc, which works across
// namespaces and which the kernel allows only to the process's user and root. It writes an order
// with a new number. Each writer reads the order in each round, and once it has obeyed number N it
// holds a lock on byte 1 + N. So an order is carried out when no earlier byte is locked, a process
// that dies holds nobody up, and one that starts later obeys too. Byte 0 guards the `Ledger`.
//
// For the writer thread, except where noted.
#pragma once

#include "sampler/options.h"

typedef enum { ORDER_RECORD, ORDER_PAUSE, ORDER_STOP } Order;

// What the writers of a flight recording have agreed on. Ticks are those of `now_ns`.
typedef struct {
    uint64_t cutoff_ticks; // chunks that end before this are dropped
    uint64_t next_survey_ticks, survey_cost_ns;
    uint64_t writer_count;
} Ledger;

typedef struct {
    char magic[8];
    uint64_t order;        // its number times four, plus the `Order`
    uint64_t has_recorder; // `jfrtool record` waits for the run, and deletes this file to end it
    uint64_t was_paused;
    Ledger ledger;
} RunState;

// Moves an earlier recording to FILE.old, and joins a new run.
bool run_create(const Options *options, Failure *failure);
// Zero or an errno, which is ECANCELED if the run is over.
int run_join(const Options *options);
// The program's thread may call this after fork, or when there is no writer.
void run_leave(void);

Order run_read_order(void);
bool run_has_new_order(void);
void run_confirm_order(void);
// Whether `jfrtool record` has ended the run without an order, as its command has ended.
bool run_is_abandoned(void);
// Orders the other writers to stop, and waits a little for them.
void run_stop_others(void);
// Lets no more processes join, and removes the folder if it is empty. Left to a recorder, if any.
void run_remove(void);

void run_log(const char *message);

// -1 if there is none.
int run_folder(void);
void run_read_ledger(Ledger *ledger);
// False if another writer has it. Storing the ledger gives it back.
bool run_take_ledger(void);
void run_store_ledger(const Ledger *ledger);

// Whether a child of the calling process could join. May run in a signal handler.
bool run_is_reachable(void);
