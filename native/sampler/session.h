// The recording of this process image: starts and stops its parts, and is what the hooks talk to.
// Those functions may run in a signal handler that say so.
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "sampler/options.h"

typedef struct {
    bool creates_run;        // as its first process; the options must be settled
    bool may_be_part;        // it records even if another image has created the file
    uint64_t counted_cpu_ns; // used before now, but no loss to this image
    void (*on_start)(const Options *options); // optional; before any other thread can stop it
} Origin;

// Any thread may call these four, and again and again. ECANCELED means that the run is over.
bool session_start(const Options *options, Origin origin, Failure *failure);
// Other processes of the run go on.
void session_stop(void);
// Also stops the run, if it created that. Fails if the recording had ended early.
bool session_finish(Failure *failure);
bool session_dump(const char *path, Failure *failure);

// False in a child that has not started a session of its own, as after vfork. Signal-safe.
bool session_is_here(void);
// The session has ended, but a thread that still sleeps may have a trap coming. Signal-safe.
bool session_guards_trap(void);
// Signal-safe.
const Options *session_options(void);

// The image is about to end: writes out everything. If it goes on after all, say so. Signal-safe.
void session_prepare_end(void);
void session_go_on(void);
// The same for the whole process. Signal-safe.
void session_prepare_exit(void);
// The main thread calls pthread_exit.
void session_end_main_thread(void);

// Before a child is made, whether or not by this image's own session. Signal-safe.
void session_expect_child(void);
void session_restart_in_child(void);
// Before a change of user or group. Signal-safe.
void session_share_credentials(void);

// Runs `call` while the process has no writer thread. The caller must be its only other one.
int session_without_writer(int (*call)(int, int), int first, int second);

// False if the signal is the program's. With no context, its samples are lost. Signal-safe.
bool session_take_signal(const siginfo_t *info, const ucontext_t *context);
