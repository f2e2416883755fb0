// Steps aside when the program confines itself in a way that the sampler would break.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>

#include "sampler/hooks.h"
#include "sampler/inheritance.h"
#include "sampler/kernel.h"
#include "sampler/procfs.h"
#include "sampler/seccomp.h"
#include "sampler/session.h"
#include "sampler/shortfalls.h"
#include "sampler/signals.h"

DECLARE_HOOK(unshare);
DECLARE_HOOK(setns);
DECLARE_HOOK(prctl);
DECLARE_HOOK(syscall);

// The kernel refuses some namespaces to a process with more than one thread.
static int retry_alone(int (*call)(int, int), int first, int second) {
    int result = call(first, second);
    if (result == 0 || (errno != EINVAL && errno != EUSERS) || !session_is_here()) return result;
    int error = errno;
    if (procfs_thread_count() <= 2) return session_without_writer(call, first, second);
    errno = error;
    return result;
}

static int call_unshare(int flags, int unused) {
    (void)unused;
    return real_unshare(flags);
}

static int hook_unshare(int flags) {
    return retry_alone(call_unshare, flags, 0);
}

static int hook_setns(int fd, int type) {
    return retry_alone(real_setns, fd, type);
}

static void before_seccomp(bool is_strict, uintptr_t filter) {
    // With no filter, the call only asks what the kernel supports.
    if ((!is_strict && !filter) || !session_is_here()) return;
    if (!is_strict && seccomp_spares_sampler(filter)) return;
    add_warning(
        "the recording of %s ends early: it set a seccomp filter that could kill it if sampled",
        program_invocation_short_name);
    session_stop();
    inheritance_cancel();
}

// Both take as many arguments as the caller gave; reading more only reads unused registers.
enum { MOST_ARGUMENTS = 6 };

__attribute__((no_sanitize("address"))) static void read_arguments(va_list list, long *arguments) {
    for (int index = 0; index < MOST_ARGUMENTS; index++) arguments[index] = va_arg(list, long);
}

static int hook_prctl(int option, ...) {
    long given[MOST_ARGUMENTS];
    va_list list;
    va_start(list, option);
    read_arguments(list, given);
    va_end(list);
    if (option == PR_SET_SECCOMP)
        before_seccomp((int)given[0] == SECCOMP_MODE_STRICT, (uintptr_t)given[1]);
    return real_prctl(option, given[0], given[1], given[2], given[3]);
}

// As the system call takes it.
typedef struct {
    sighandler_t handler;
    unsigned long flags;
    void (*restorer)(void);
    uint8_t mask[_NSIG / 8];
} RawAction;

// A sample would kill the program if this reached the kernel.
static long set_trap_action(const RawAction *given, RawAction *previous) {
    struct sigaction action = {0}, before = {0};
    if (given) {
        action = (struct sigaction){.sa_handler = given->handler, .sa_flags = (int)given->flags};
        memcpy(&action.sa_mask, given->mask, sizeof given->mask);
    }
    signals_set_action(SIGTRAP, given ? &action : NULL, &before);
    if (previous) {
        *previous =
            (RawAction){before.sa_handler, (unsigned)before.sa_flags, before.sa_restorer, {0}};
        memcpy(previous->mask, &before.sa_mask, sizeof previous->mask);
    }
    return 0;
}

static long hook_syscall(long number, ...) {
    long given[MOST_ARGUMENTS];
    va_list list;
    va_start(list, number);
    read_arguments(list, given);
    va_end(list);
    bool is_exec = number == SYS_execve || number == SYS_execveat;
    bool sets_trap = number == SYS_rt_sigaction && (int)given[0] == SIGTRAP;
    bool has_traps = (is_exec || sets_trap) && signals_is_borrowed(SIGTRAP) && session_is_here();
    if (has_traps && sets_trap)
        return set_trap_action((RawAction *)given[1], (RawAction *)given[2]);
    if (has_traps) signals_reveal_blocks();
    // libseccomp probes for strict mode with a flag that makes the call fail.
    bool is_strict = (int)given[0] == SECCOMP_SET_MODE_STRICT && !(int)given[1];
    if (number == SYS_seccomp && (is_strict || (int)given[0] == SECCOMP_SET_MODE_FILTER))
        before_seccomp(is_strict, (uintptr_t)given[2]);
    long result = real_syscall(number, given[0], given[1], given[2], given[3], given[4], given[5]);
    if (has_traps) signals_hide_blocks(0);
    return result;
}

static const Hook hooks[] = {HOOK(unshare), HOOK(setns), HOOK(prctl), HOOK(syscall)};
const HookList sandbox_hooks = {hooks, LENGTH(hooks)};

#endif
