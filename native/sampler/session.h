// The recording of this process image: starts and stops its parts, and is what the hooks talk to.
// Those functions may run in a signal handler that say so.
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "sampler/options.h"

typedef struct {
    bool may_be_part;        // it records even if another image has created the file
    uint64_t counted_cpu_ns; // used before now, but no loss to this image
} Origin;

// Start and stop can be repeated, but not by two threads at once. False if it does not record.
bool session_start(const Options *options, Origin origin);
void session_stop(void);

// False in a child that has not started a session of its own, as after vfork. Signal-safe.
bool session_is_here(void);
// Signal-safe.
const Options *session_options(void);

// The image is about to end: writes out everything. If it goes on after all, say so. Signal-safe.
void session_prepare_end(void);
void session_go_on(void);

void session_restart_in_child(void);
// Before a change of user or group. Signal-safe.
void session_share_credentials(void);

// Runs `call` while the process has no writer thread. The caller must be its only other one.
int session_without_writer(int (*call)(int, int), int first, int second);

// False if the signal is the program's. With no context, its samples are lost. Signal-safe.
bool session_take_signal(const siginfo_t *info, const ucontext_t *context);
