#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/crashes.h"

#include <errno.h>

#include "sampler/collector.h"
#include "sampler/hooks.h"
#include "sampler/kernel.h"
#include "sampler/session.h"
#include "sampler/spare_stack.h"

enum { ROOM_TO_WALK = 3 << 10 }; // of stack

typedef void (*Handler)(int, siginfo_t *, void *);

// As the kernel has it. libc adds a flag, and a library that wraps sigaction, such as a JVM's
// libjsig, may tell of an action that it only keeps aside.
typedef struct {
    Handler handler;
    unsigned long flags, rest[6];
} Action;

typedef struct {
    int signal;
    const char *name;
    Action action; // the program's, while one of ours has its place
} Watch;

static Watch watches[] = {
    {.signal = SIGSEGV, .name = "SIGSEGV"}, {.signal = SIGBUS, .name = "SIGBUS"},
    {.signal = SIGILL, .name = "SIGILL"},   {.signal = SIGFPE, .name = "SIGFPE"},
    {.signal = SIGABRT, .name = "SIGABRT"},
};

static _Atomic pid_t watched_pid, crashing_tid;

static Watch *find_watch(int signal) {
    for (Watch *watch = watches; watch < watches + LENGTH(watches); watch++)
        if (watch->signal == signal) return watch;
    return NULL;
}

// Returns the previous one; `action` may be null.
static Action exchange(int signal, const Action *action) {
    Action previous = {0};
    syscall(SYS_rt_sigaction, (long)signal, action, &previous, (long)(_NSIG / 8));
    return previous;
}

void crashes_let_finish(void) {
    pid_t tid = crashing_tid;
    if (!tid || tid == current_tid() || watched_pid != getpid()) return;
    // Longer than the crashing thread waits for the writer.
    uint64_t deadline_ns = now_ns() + 15 * NS_PER_SECOND;
    atomic_uint never = 0;
    while (now_ns() < deadline_ns) futex_wait(&never, 0, deadline_ns);
}

static void record(const siginfo_t *info, const ucontext_t *context, bool is_in_handler) {
    if (!session_is_here()) return;
    if (!atomic_compare_exchange_strong(&crashing_tid, &(pid_t){0}, current_tid())) {
        crashes_let_finish();
        return;
    }
    uintptr_t address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0;
    Sample crash = {.type = TYPE_CRASH, .values = {(uint64_t)info->si_code, address}};
    const char *name = find_watch(info->si_signo)->name;
    Capture capture;
    collector_pause(false);
    // The rings may be full, and a round empties them.
    for (int attempt = 0; attempt < 2; attempt++) {
        if (!capture_begin(&capture, &crash)) {
            session_prepare_end();
            continue;
        }
        capture_walk(&capture, &(WalkedThread){capture.sample->tid, context, is_in_handler});
        capture_add_text(&capture, name, strlen(name));
        capture_submit(&capture);
        break;
    }
    session_prepare_exit();
}

static void restore_default(int signal) {
    exchange(signal, &(Action){0});
}

static void on_crash(int signal, siginfo_t *info, void *context) {
    // The first process of a pid namespace survives a signal that is merely sent.
    if (info->si_code <= 0 && getpid() == 1) return;
    int saved_errno = errno;
    record(info, context, true);
    restore_default(signal);
    // It arrives as this handler returns. Running the instruction again might not fault again.
    sigdelset(&((ucontext_t *)context)->uc_sigmask, signal);
    if (syscall(SYS_rt_tgsigqueueinfo, (long)getpid(), (long)current_tid(), (long)signal, info))
        syscall(SYS_tgkill, (long)getpid(), (long)current_tid(), (long)signal);
    errno = saved_errno;
}

// For a handler with SA_RESETHAND, where the kernel restores the default and no hook sees it.
static void on_first_signal(int signal, siginfo_t *info, void *context) {
    Action action = find_watch(signal)->action;
    Handler handler = action.handler;
    action.handler = NULL;
    exchange(signal, &action);
    crashes_step_in(signal);
    handler(signal, info, context);
}

static bool is_ours(Handler handler) {
    return handler == on_crash || handler == on_first_signal;
}

// Both of these give way to a handler that another thread has installed meanwhile.
static void step_aside(const Watch *watch) {
    if (!is_ours(exchange(watch->signal, NULL).handler)) return;
    Action replaced = exchange(watch->signal, &watch->action);
    if (!is_ours(replaced.handler)) exchange(watch->signal, &replaced);
}

static void install(const Watch *watch, const struct sigaction *action) {
    struct sigaction replaced;
    if (real_sigaction(watch->signal, action, &replaced) == 0 &&
        replaced.sa_sigaction != watch->action.handler && !is_ours(replaced.sa_sigaction))
        real_sigaction(watch->signal, &replaced, NULL);
}

// A handler of the program's may be about to raise the signal, on a stack with no room for ours.
static bool could_overflow(int signal) {
    if (stack_has_room(ROOM_TO_WALK, true)) return false;
    sigset_t mask;
    sigemptyset(&mask);
    change_signal_mask(SIG_BLOCK, NULL, &mask);
    return !sigismember(&mask, signal);
}

static void step_in(Watch *watch) {
    Action now = exchange(watch->signal, NULL);
    bool is_default = !now.handler, is_ignored = (uintptr_t)now.handler == (uintptr_t)SIG_IGN;
    bool is_one_shot = now.flags & SA_RESETHAND && !is_ignored && !is_ours(now.handler);
    if (is_default ? could_overflow(watch->signal) : !is_one_shot) return;
    struct sigaction action;
    if (real_sigaction(watch->signal, NULL, &action) != 0 || action.sa_sigaction != now.handler)
        return;
    watch->action = now;
    action.sa_sigaction = is_default ? on_crash : on_first_signal;
    action.sa_flags |= SA_SIGINFO;
    if (is_default) {
        // Only an overflow needs the alternate stack, and the program's own may be too small.
        action.sa_flags = SA_SIGINFO | SA_RESTART | (watch->signal == SIGSEGV ? SA_ONSTACK : 0);
        memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    }
    install(watch, &action);
}

void crashes_step_aside(int signal) {
    const Watch *watch = find_watch(signal);
    if (watch) step_aside(watch);
}

void crashes_step_in(int signal) {
    Watch *watch = find_watch(signal);
    int saved_errno = errno;
    if (watch && watched_pid == getpid()) step_in(watch);
    errno = saved_errno;
}

void crashes_start(void) {
    crashing_tid = 0;
    watched_pid = getpid();
    spare_stack_provide();
    for (Watch *watch = watches; watch < watches + LENGTH(watches); watch++) step_in(watch);
}

void crashes_stop(void) {
    watched_pid = 0;
    for (Watch *watch = watches; watch < watches + LENGTH(watches); watch++) step_aside(watch);
}

// Not inlined, so that its stack is needed only once it is known to be there.
__attribute__((noinline)) static void record_abort(void) {
    static const siginfo_t info = {.si_signo = SIGABRT, .si_code = SI_TKILL};
    ucontext_t context;
    getcontext(&context);
    record(&info, &context, false);
}

// Rust reports a stack overflow so, on an alternate stack that one more signal would overflow too.
void crashes_before_abort(void) {
    if (stack_has_room(ROOM_TO_WALK, true) || exchange(SIGABRT, NULL).handler != on_crash) return;
    restore_default(SIGABRT);
    if (stack_has_room(ROOM_TO_WALK + sizeof(ucontext_t), false)) record_abort();
}

#endif
