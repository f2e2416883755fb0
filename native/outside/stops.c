#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/stops.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "sampler/kernel.h"

static long trace(long request, pid_t tid, uintptr_t address, uintptr_t data) {
    return syscall(SYS_ptrace, request, (long)tid, address, data);
}

#ifdef __x86_64__

enum { CAN_STOP = true };

// Most calls that a stop interrupts start again by themselves. Those that fail instead, such as
// epoll_wait, get the kernel's own code for "start again, unless a signal handler runs".
static void mend_call(pid_t tid, const struct user_regs_struct *saved) {
    enum { ERESTARTNOHAND = 514 };
    if ((long)saved->rax == -EINTR && saved->orig_rax != SYS_close)
        trace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), (uintptr_t)-ERESTARTNOHAND);
}

static bool inspect(Stop *stop, bool is_job_stopped) {
    struct user_regs_struct saved;
    if (trace(PTRACE_GETREGS, stop->tid, 0, (uintptr_t)&saved) != 0) return false;
    stop->is_in_call = (long)saved.orig_rax >= 0;
    if (stop->is_in_call && !is_job_stopped) mend_call(stop->tid, &saved);
    stop->registers = (Registers){{saved.rax, saved.rdx, saved.rcx, saved.rbx, saved.rsi, saved.rdi,
                                   saved.rbp, saved.rsp, saved.r8, saved.r9, saved.r10, saved.r11,
                                   saved.r12, saved.r13, saved.r14, saved.r15, saved.rip},
                                  ALL_REGISTERS};
    return true;
}

#else

// A stop would make calls such as epoll_wait fail.
enum { CAN_STOP = false };

static bool inspect(Stop *stop, bool is_job_stopped) {
    (void)stop, (void)is_job_stopped;
    return false;
}

#endif

// Of a thread that is not traced, the kernel itself says that there is none.
bool stops_are_possible(void) {
    return CAN_STOP && trace(PTRACE_INTERRUPT, getpid(), 0, 0) != 0 && errno == ESRCH;
}

// Reaps the traced threads that have ended: their parent, and exec, wait for that. Returns a stop,
// with a pid of zero if there is none and -1 if nothing is traced. The stop is left in place, so
// that the kernel delivers its signal even if the caller dies.
static siginfo_t next_event(void) {
    for (;;) {
        siginfo_t event = {0};
        if (waitid(P_ALL, 0, &event, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) event.si_pid = -1;
        if (event.si_pid <= 0 || event.si_code == CLD_TRAPPED) return event;
        waitid(P_PID, (id_t)event.si_pid, &event, WEXITED | WNOHANG | __WALL);
    }
}

static void reap(int signal) {
    (void)signal;
    int saved_errno = errno;
    next_event();
    errno = saved_errno;
}

static sigset_t only_sigchld(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    return set;
}

// Attaching waits for an exec to finish, so reaping must go on meanwhile.
int stop_request(pid_t tid) {
    if (!CAN_STOP) return ENOTSUP;
    sigset_t child = only_sigchld();
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap}, NULL);
    change_signal_mask(SIG_UNBLOCK, &child, NULL);
    reap(SIGCHLD);
    int error = trace(PTRACE_SEIZE, tid, 0, 0) == 0 ? 0 : errno;
    if (!error) trace(PTRACE_INTERRUPT, tid, 0, 0);
    change_signal_mask(SIG_BLOCK, &child, NULL);
    return error;
}

const char *stop_explain(const Process *process, pid_t tid, int error) {
    if (error == ENOTSUP) return "that needs x86-64";
    if (process_status_number(process, tid, "TracerPid"))
        return "a debugger or another tracer is attached";
    if (error == ESRCH || !process_thread_is_alive(process, tid)) return NULL;
    if (!stops_are_possible())
        return "a seccomp filter denies ptrace; in a container, add --cap-add SYS_PTRACE";
    return process_status_number(process, tid, "VmSize")
               ? "ptrace is denied; record with CAP_SYS_PTRACE"
               : NULL;
}

bool stop_is_pending(pid_t tid) {
    return waitid(P_PID, (id_t)tid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static bool take_event(Stop *stop, const siginfo_t *event) {
    int signal = event->si_status & 0xff;
    bool is_delivery = event->si_status == signal;
    *stop = (Stop){.tid = event->si_pid, .signal = is_delivery ? signal : 0};
    if (inspect(stop, !is_delivery && signal != SIGTRAP)) return true;
    stop_release(stop);
    return false;
}

// A thread on another CPU stops sooner than this one could sleep and wake. One that waits for this
// CPU is only held up, so after a failure the next few stops do without.
static void spin_until_event(void) {
    enum { LONGEST_SPIN_NS = 40000, STOPS_WITHOUT = 8 };
    static unsigned skips_left;
    if (skips_left) {
        skips_left--;
        return;
    }
    for (uint64_t end_ns = now_ns() + LONGEST_SPIN_NS; now_ns() < end_ns;)
        if (next_event().si_pid) return;
    skips_left = STOPS_WITHOUT;
}

bool stop_await(Stop *stop, uint64_t deadline_ns) {
    if (deadline_ns) spin_until_event();
    sigset_t child = only_sigchld();
    for (;;) {
        siginfo_t event = next_event();
        if (event.si_pid < 0) return false;
        if (event.si_pid && take_event(stop, &event)) return true;
        if (event.si_pid) continue;
        uint64_t now = now_ns();
        if (now >= deadline_ns) return false;
        struct timespec rest = to_timespec(deadline_ns - now);
        sigtimedwait(&child, NULL, &rest);
    }
}

void stop_release(const Stop *stop) {
    trace(PTRACE_DETACH, stop->tid, 0, (uintptr_t)stop->signal);
}

void stop_release_stopped(void) {
    for (Stop stop; stop_await(&stop, 0);) stop_release(&stop);
}

void stop_release_all(void) {
    uint64_t deadline_ns = now_ns() + NS_PER_SECOND;
    for (Stop stop; stop_await(&stop, deadline_ns);) stop_release(&stop);
}

typedef struct {
    void (*job)(void *context);
    void *context;
    pthread_t tracer;
    atomic_bool is_done;
} Errand;

static void *run_errand(void *argument) {
    Errand *errand = argument;
    errand->job(errand->context);
    errand->is_done = true;
    pthread_kill(errand->tracer, SIGCHLD);
    return NULL;
}

// Returns false if no thread can be started.
static bool release_during_errand(Errand *errand) {
    pthread_t runner;
    if (pthread_create(&runner, NULL, run_errand, errand) != 0) return false;
    sigset_t child = only_sigchld();
    for (bool is_done = false; !is_done;) {
        sigwaitinfo(&child, NULL);
        is_done = errand->is_done;
        stop_release_stopped();
    }
    pthread_join(runner, NULL);
    return true;
}

void stop_release_during(void (*job)(void *context), void *context) {
    static bool is_on_errand;
    if (!is_on_errand) stop_release_stopped();
    if (is_on_errand || next_event().si_pid < 0) {
        job(context);
        return;
    }
    is_on_errand = true;
    bool is_done = release_during_errand(&(Errand){job, context, pthread_self(), false});
    is_on_errand = false;
    if (is_done) return;
    stop_release_all();
    job(context);
}

#endif
