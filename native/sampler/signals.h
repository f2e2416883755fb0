// Borrows a signal for sampling without the program noticing.
//
// The signal is SIGURG, because it is ignored by default: one that goes astray cannot kill. The
// program's own action for it is kept aside, reported back to it, and run for signals that are not
// samples. When the program blocks it, as thread pools do with all signals, the block is only
// noted: it is "hidden", and made real if a signal of the program's own arrives.
//
// A program that handles SIGURG (Go preempts with it) would lose some of its own, since a pending
// sample absorbs them. Sampling then moves to a real-time signal, borrowed in the same way. A
// signal that the user has chosen takes SIGURG's place, and sampling never moves from it.
//
// Perf events that count kernel mode can only send SIGTRAP, which kills by default. So that is
// borrowed too while they run, and no way of setting its action may get past the hooks.
//
// All but borrowing and returning may run in a signal handler.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

enum { TRAP_FROM_PERF = 6 }; // an `si_code` that libc has no name for

typedef struct {
    // libc's sigaction, not the hook.
    int (*set_action)(int, const struct sigaction *, struct sigaction *);
    // Runs in the handler, and returns false for a signal that is the program's.
    bool (*take)(const siginfo_t *info, const ucontext_t *context);
    void (*on_move)(int signal);
} SignalClient;

static inline bool signal_is_ignored_by_default(int signal) {
    return signal == SIGURG || signal == SIGWINCH;
}

// `chosen` is zero unless the user has named a signal.
void signals_borrow(const SignalClient *client, int chosen);
// `suspend` turns the calling thread's perf events off, or on again. It runs in signal handlers.
void signals_expect_perf(void (*suspend)(bool is_suspended));
// After that.
void signals_borrow_trap(void);
// All but SIGTRAP, if another thread could still have a trap coming.
void signals_return(void);
// Takes the signal back if the program has set its action in a way that no hook sees.
void signals_reclaim(void);

int signals_sampling_signal(void);
bool signals_is_borrowed(int signal);

// In place of sigaction, for a borrowed signal.
void signals_set_action(int signal, const struct sigaction *action, struct sigaction *previous);

// In place of `change`, which is sigprocmask or pthread_sigmask.
int signals_change_mask(int (*change)(int, const sigset_t *, sigset_t *), int how,
                        const sigset_t *set, sigset_t *previous);

// The calling thread's hidden blocks, for a new thread to inherit.
unsigned signals_hidden_blocks(void);
// Adds `inherited` to them, and hides the thread's real block if it has one.
void signals_hide_blocks(unsigned inherited);
// Makes them real, as the next program expects them after exec, and leaves it no sample pending.
// If the exec fails, `signals_hide_blocks` undoes that.
void signals_reveal_blocks(void);
