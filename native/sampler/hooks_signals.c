// Keeps the borrowed signal out of the program's sight and reach.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>

#include "sampler/crashes.h"
#include "sampler/hooks.h"
#include "sampler/session.h"
#include "sampler/signals.h"

__typeof__(sigaction) *real_sigaction = sigaction;
DECLARE_HOOK(signal);
DECLARE_HOOK(ssignal);
DECLARE_HOOK(sysv_signal);
static sighandler_t (*real_sigset)(int, sighandler_t);
DECLARE_HOOK(sigprocmask);
DECLARE_HOOK(pthread_sigmask);
DECLARE_HOOK(sigwait);
DECLARE_HOOK(sigwaitinfo);
DECLARE_HOOK(sigtimedwait);

static bool is_borrowed(int number) {
    return signals_is_borrowed(number) && (session_is_here() || session_guards_trap());
}

// For each signal, those that were added to its handler's mask: a bit for each number, from one.
static _Atomic uint64_t added_to_mask[_NSIG];

static uint64_t add_to_mask(sigset_t *mask, int number) {
    if (!signals_is_borrowed(number) || sigismember(mask, number) != 0) return 0;
    sigaddset(mask, number);
    return UINT64_C(1) << (number - 1);
}

static int hook_sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
    if (is_borrowed(number)) {
        signals_set_action(number, action, previous);
        return 0;
    }
    // An alternate stack may have room for one signal frame only.
    struct sigaction unsampled;
    uint64_t added = 0;
    if (action && action->sa_flags & SA_ONSTACK && session_is_here()) {
        unsampled = *action;
        added = add_to_mask(&unsampled.sa_mask, signals_sampling_signal()) |
                add_to_mask(&unsampled.sa_mask, SIGTRAP);
        action = &unsampled;
    }
    crashes_step_aside(number);
    int result = real_sigaction(number, action, previous);
    crashes_step_in(number);
    if (result != 0) return result;
    added = action ? atomic_exchange(&added_to_mask[number], added) : added_to_mask[number];
    for (int each = 1; previous && added; each++, added >>= 1)
        if (added & 1) sigdelset(&previous->sa_mask, each);
    return 0;
}

static sighandler_t pass_on(__typeof__(signal) *set, int number, sighandler_t handler) {
    crashes_step_aside(number);
    sighandler_t previous = set(number, handler);
    crashes_step_in(number);
    return previous;
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, previous = {0};
    signals_set_action(number, &action, &previous);
    return previous.sa_handler;
}

static sighandler_t hook_signal(int number, sighandler_t handler) {
    if (!is_borrowed(number)) return pass_on(real_signal, number, handler);
    return set_handler(number, handler, SA_RESTART);
}

static sighandler_t hook_ssignal(int number, sighandler_t handler) {
    if (!is_borrowed(number)) return pass_on(real_ssignal, number, handler);
    return set_handler(number, handler, SA_RESTART);
}

static sighandler_t hook_sysv_signal(int number, sighandler_t handler) {
    if (!is_borrowed(number)) return pass_on(real_sysv_signal, number, handler);
    return set_handler(number, handler, (int)(SA_RESETHAND | SA_NODEFER));
}

// Obsolete, but it could let a sample kill the program.
static sighandler_t hook_sigset(int number, sighandler_t handler) {
    if (!is_borrowed(number) || handler == SIG_HOLD) return pass_on(real_sigset, number, handler);
    sighandler_t previous = set_handler(number, handler, 0);
    sigset_t set, before;
    sigemptyset(&set);
    sigaddset(&set, number);
    hook_sigprocmask(SIG_UNBLOCK, &set, &before);
    return sigismember(&before, number) ? SIG_HOLD : previous;
}

static int hook_sigprocmask(int how, const sigset_t *set, sigset_t *previous) {
    if (!session_is_here()) return real_sigprocmask(how, set, previous);
    return signals_change_mask(real_sigprocmask, how, set, previous);
}

static int hook_pthread_sigmask(int how, const sigset_t *set, sigset_t *previous) {
    if (!session_is_here()) return real_pthread_sigmask(how, set, previous);
    return signals_change_mask(real_pthread_sigmask, how, set, previous);
}

// A sample can be pending only if the signal is really blocked. It is then taken at once, so the
// timeout can start again.
static int hook_sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout) {
    siginfo_t own_info;
    if (!info) info = &own_info;
    for (;;) {
        int number = timeout ? real_sigtimedwait(set, info, timeout) : real_sigwaitinfo(set, info);
        if (number < 0 || !is_borrowed(number) || !session_take_signal(info, NULL)) return number;
    }
}

static int hook_sigwaitinfo(const sigset_t *set, siginfo_t *info) {
    return hook_sigtimedwait(set, info, NULL);
}

static int hook_sigwait(const sigset_t *set, int *number) {
    if (!session_is_here() || sigismember(set, signals_sampling_signal()) != 1)
        return real_sigwait(set, number);
    int saved_errno = errno, taken;
    while ((taken = hook_sigtimedwait(set, NULL, NULL)) < 0 && errno == EINTR) continue;
    int error = taken < 0 ? errno : 0;
    if (!error) *number = taken;
    errno = saved_errno;
    return error;
}

static const Hook hooks[] = {
    HOOK(sigaction),
    HOOK(signal),
    HOOK(ssignal),
    HOOK_AS("bsd_signal", ssignal),
    HOOK(sigset),
    HOOK(sysv_signal),
    HOOK_AS("__sysv_signal", sysv_signal), // what `signal` means in strict ISO C
    HOOK(sigprocmask),
    HOOK(pthread_sigmask),
    HOOK(sigwait),
    HOOK(sigwaitinfo),
    HOOK(sigtimedwait),
};
const HookList signal_hooks = {hooks, LENGTH(hooks)};

#endif
