// Follows fork, and writes out the last samples before the process ends.
//
// A fork handler would not do: it can run before that of the program's allocator, whose locks
// pthread_create then waits for.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>
#include <pty.h>
#include <stdlib.h>
#include <unistd.h>

#include "sampler/crashes.h"
#include "sampler/hooks.h"
#include "sampler/kernel.h"
#include "sampler/lone_fork.h"
#include "sampler/run.h"
#include "sampler/session.h"
#include "sampler/shortfalls.h"
#include "sampler/spare_stack.h"

DECLARE_HOOK(fork);
DECLARE_HOOK(forkpty);
DECLARE_HOOK(daemon);
DECLARE_HOOK(sigaltstack);
static void (*real__exit)(int), (*real_quick_exit)(int), (*real_abort)(void);
static void (*real_pthread_exit)(void *);

// Returns whether this process has a session.
static bool before_fork(void) {
    if (!session_is_here()) return false;
    int saved_errno = errno;
    session_expect_child();
    if (session_options()->follows_children && !run_is_reachable())
        add_warning("children of %s are not recorded: they may not write to the output's folder",
                    program_invocation_short_name);
    errno = saved_errno;
    return true;
}

static int after_fork(bool had_session, int result) {
    int saved_errno = errno;
    // The pid will not tell: the first process of a pid namespace can fork that of another.
    if (had_session && result == 0) session_restart_in_child();
    errno = saved_errno;
    return result;
}

static pid_t hook_fork(void) {
    bool had_session = before_fork();
    return after_fork(had_session, had_session ? fork_as_if_alone(real_fork) : real_fork());
}

static int hook_forkpty(int *master, char *name, const struct termios *settings,
                        const struct winsize *size) {
    bool had_session = before_fork();
    return after_fork(had_session, real_forkpty(master, name, settings, size));
}

// The parent exits inside libc, where no hook sees it.
static int hook_daemon(int keeps_folder, int keeps_streams) {
    bool had_session = before_fork();
    session_prepare_end();
    int result = real_daemon(keeps_folder, keeps_streams);
    session_go_on();
    return after_fork(had_session, result);
}

static void hook__exit(int status) {
    session_prepare_exit();
    real__exit(status);
}

static void hook_quick_exit(int status) {
    session_prepare_exit();
    real_quick_exit(status);
}

static void hook_abort(void) {
    crashes_before_abort();
    // A handler of the program's may let it die where no hook sees it.
    session_prepare_end();
    real_abort();
}

static void hook_pthread_exit(void *result) {
    if (session_is_here() && current_tid() == getpid()) session_end_main_thread();
    real_pthread_exit(result);
}

static int hook_sigaltstack(const stack_t *stack, stack_t *previous) {
    return spare_stack_hide_from(real_sigaltstack, stack, previous);
}

static const Hook hooks[] = {
    HOOK(fork),       HOOK(forkpty), HOOK(daemon),       HOOK(_exit),       HOOK_AS("_Exit", _exit),
    HOOK(quick_exit), HOOK(abort),   HOOK(pthread_exit), HOOK(sigaltstack),
};
const HookList process_hooks = {hooks, LENGTH(hooks)};

#endif
