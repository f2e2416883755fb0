// Stops one thread of another process with ptrace, and lets it go on as if nothing had happened.
//
// A thread is traced only from the request to the release. So its signals, its job control and
// debuggers are left alone in between, and if the caller dies the kernel lets it go. The caller
// must have no children, and must block SIGCHLD.
#pragma once

#include "outside/process.h"
#include "unwind/cpu.h"

typedef struct {
    pid_t tid;
    int signal;      // that it was about to take
    bool is_in_call; // it was on its way out of a system call
    Registers registers;
} Stop;

// Whether this system lets the caller stop any thread at all.
bool stops_are_possible(void);

// Zero or an errno. The thread stops once it next leaves the kernel. SIGCHLD may be taken, so await
// stops before sleeping.
int stop_request(pid_t tid);
// Why a request failed, and what to change. Null if the thread is merely ending.
const char *stop_explain(const Process *process, pid_t tid, int error);
// Whether the thread was asked to stop, and has not been released.
bool stop_is_pending(pid_t tid);

// Takes any thread that has stopped. False at the deadline, or if no request is open.
bool stop_await(Stop *stop, uint64_t deadline_ns);
void stop_release(const Stop *stop);
void stop_release_stopped(void);
// Also releases the threads that are yet to stop, if they do so soon.
void stop_release_all(void);

// For a job that may take long, as any use of files may. A request cannot be withdrawn, so if one
// is open the job runs on another thread, while this one releases whatever stops. The job must not
// request or await stops.
void stop_release_during(void (*job)(void *context), void *context);
