#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/signals.h"

#include <errno.h>
#include <string.h>

#include "sampler/kernel.h"
#include "sampler/procfs.h"
#include "sampler/stack_room.h"

typedef struct {
    atomic_int number; // zero unless it is borrowed
    // The program's action. A handler may be reading one while the next is written.
    struct sigaction actions[4];
    atomic_uint next_action, current_action;
} Loan;

enum { FIRST_CHOICE, SECOND_CHOICE, TRAP, LOAN_COUNT };

static Loan loans[LOAN_COUNT];
static SignalClient client;
static bool may_move;
static void (*suspend_perf)(bool is_suspended);
static THREAD_LOCAL volatile unsigned hidden_blocks; // a bit for each loan

static unsigned bit_of(const Loan *loan) {
    return 1U << (loan - loans);
}

static Loan *find_loan(int signal) {
    for (Loan *loan = loans; loan < loans + LOAN_COUNT; loan++)
        if (signal && loan->number == signal) return loan;
    return NULL;
}

static Loan *sampling_loan(void) {
    return &loans[loans[SECOND_CHOICE].number ? SECOND_CHOICE : FIRST_CHOICE];
}

static const struct sigaction *program_action(const Loan *loan) {
    return &loan->actions[loan->current_action];
}

static bool is_handled(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void keep_action(Loan *loan, const struct sigaction *action) {
    unsigned slot = ++loan->next_action % LENGTH(loan->actions);
    loan->actions[slot] = *action;
    loan->current_action = slot;
}

static void change_one(int how, int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    change_signal_mask(how, &set, NULL);
}

static bool is_really_blocked(int signal) {
    sigset_t mask;
    sigemptyset(&mask);
    change_signal_mask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, signal);
}

// Unlike a signal that is sent, it can be neither blocked nor ignored.
static bool is_from_instruction(const siginfo_t *info) {
    return info->si_signo == SIGTRAP && info->si_code > 0 && info->si_code != TRAP_FROM_PERF;
}

static void send_again(siginfo_t *info) {
    long tid = current_tid(), signal = info->si_signo;
    if (info->si_code == SI_TKILL || is_from_instruction(info))
        syscall(SYS_rt_tgsigqueueinfo, (long)getpid(), tid, signal, info);
    else // Any thread's id addresses the process, and only one's own may pass on the sender's.
        syscall(SYS_rt_sigqueueinfo, tid, signal, info);
}

static void take_pending_samples(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    siginfo_t info;
    while (syscall(SYS_rt_sigtimedwait, &set, &info, &(struct timespec){0}, (long)(_NSIG / 8)) >
           0) {
        if (client.take(&info, NULL)) continue;
        send_again(&info);
        break;
    }
}

// Afterwards the calling thread has no signal of a perf event pending, and gets none.
static void stop_perf(void) {
    if (!suspend_perf) return;
    suspend_perf(true);
    if (loans[TRAP].number) take_pending_samples(SIGTRAP);
    if (signal_is_ignored_by_default(signals_sampling_signal()))
        take_pending_samples(signals_sampling_signal());
}

static void run_program_handler(Loan *loan, siginfo_t *info, ucontext_t *context) {
    int signal = info->si_signo;
    const struct sigaction *action = program_action(loan);
    sigset_t mask = action->sa_mask;
    for (int each = 1; each < _NSIG; each++)
        if (sigismember(&context->uc_sigmask, each) == 1) sigaddset(&mask, each);
    if (!(action->sa_flags & SA_NODEFER)) sigaddset(&mask, signal);
    if (action->sa_flags & SA_RESETHAND) keep_action(loan, &(struct sigaction){0});
    // A pending sample would absorb the trap with which a crash handler ends the program.
    if (signal == SIGTRAP) stop_perf();
    change_signal_mask(SIG_SETMASK, &mask, NULL);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(signal, info, context);
    else
        action->sa_handler(signal);
    if (signal == SIGTRAP && suspend_perf) suspend_perf(false);
}

// Does what the kernel would have done. Not inlined, so that samples do not pay for its stack.
__attribute__((noinline)) static void pass_on(Loan *loan, siginfo_t *info, ucontext_t *context) {
    int signal = info->si_signo;
    const struct sigaction *action = program_action(loan);
    // A mask that blocks the signal here was lifted for a while, as by sigsuspend.
    bool is_held = hidden_blocks & bit_of(loan) && !sigismember(&context->uc_sigmask, signal);
    if (is_held && !is_from_instruction(info)) {
        hidden_blocks &= ~bit_of(loan);
        sigaddset(&context->uc_sigmask, signal);
        send_again(info);
    } else if (is_handled(action)) {
        run_program_handler(loan, info, context);
    } else if ((action->sa_handler == SIG_DFL && !signal_is_ignored_by_default(signal)) ||
               is_from_instruction(info)) {
        client.set_action(signal, &(struct sigaction){0}, NULL);
        send_again(info);
    }
}

static bool may_be_sample(const siginfo_t *info) {
    if (info->si_signo == SIGTRAP) return info->si_code == TRAP_FROM_PERF;
    return info->si_code == SI_TIMER || info->si_code == POLL_IN;
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    int saved_errno = errno;
    bool is_dropped = !stack_has_room() && may_be_sample(info);
    Loan *loan = is_dropped || client.take(info, context) ? NULL : find_loan(signal);
    errno = saved_errno;
    if (loan) pass_on(loan, info, context);
    errno = saved_errno;
}

// The handler runs on the alternate stack only where the program asks that of its own, as Go does,
// whose stacks have no room. Other programs' alternate stacks may be the ones that have none.
static void install(const Loan *loan) {
    const struct sigaction *own = program_action(loan);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    action.sa_flags |= is_handled(own) ? own->sa_flags & SA_RESTART : SA_RESTART;
    action.sa_flags |= (own->sa_flags | program_action(loans)->sa_flags) & SA_ONSTACK;
    // Unlike sigfillset, this also holds off the signal by which libc cancels threads.
    memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    sigdelset(&action.sa_mask, SIGSEGV); // until `stack_has_room`
    client.set_action(loan->number, &action, NULL);
}

static bool is_ours(const struct sigaction *action) {
    return action->sa_sigaction == on_signal;
}

static void borrow(Loan *loan, int signal) {
    struct sigaction action = {0};
    client.set_action(signal, NULL, &action);
    if (!is_ours(&action)) keep_action(loan, &action);
    loan->number = signal;
    install(loan);
}

static bool move_if_needed(void) {
    if (!may_move || loans[SECOND_CHOICE].number || !is_handled(program_action(loans)))
        return false;
    // The very last ones are the favourites of other tools.
    borrow(&loans[SECOND_CHOICE], SIGRTMAX - 4);
    return true;
}

void signals_borrow(const SignalClient *borrower, int chosen) {
    client = *borrower;
    may_move = !chosen;
    borrow(&loans[FIRST_CHOICE], chosen ? chosen : SIGURG);
    move_if_needed();
    if (loans[TRAP].number) borrow(&loans[TRAP], SIGTRAP);
    signals_hide_blocks(0);
}

void signals_expect_perf(void (*suspend)(bool is_suspended)) {
    suspend_perf = suspend;
}

void signals_borrow_trap(void) {
    borrow(&loans[TRAP], SIGTRAP);
}

static bool is_for_samples(const Loan *loan) {
    return loan->number && (loan == sampling_loan() || loan == &loans[TRAP]);
}

// A program with a handler for the signal gets its masks as they are. It may change them where no
// hook sees it, and a hidden block that had gone stale would keep its signals from it. That does
// not hold for traps, which reach their handler whatever is hidden.
static bool may_hide(const Loan *loan) {
    return loans[FIRST_CHOICE].number && is_for_samples(loan) &&
           (loan == &loans[TRAP] || !is_handled(program_action(loan)));
}

static void hide_blocks(void) {
    for (const Loan *loan = loans; loan < loans + LOAN_COUNT; loan++) {
        if (!may_hide(loan) || !is_really_blocked(loan->number)) continue;
        hidden_blocks |= bit_of(loan);
        change_one(SIG_UNBLOCK, loan->number);
    }
}

static void reveal_blocks(void) {
    for (const Loan *loan = loans; loan < loans + LOAN_COUNT; loan++)
        if (loan->number && hidden_blocks & bit_of(loan)) change_one(SIG_BLOCK, loan->number);
    hidden_blocks = 0;
}

void signals_return(void) {
    // A thread that is asleep may have a trap coming, which cannot be called off.
    bool keeps_trap = loans[TRAP].number && procfs_thread_count() != 1;
    for (Loan *loan = loans; loan < loans + LOAN_COUNT; loan++) {
        if (!loan->number || (loan == &loans[TRAP] && keeps_trap)) continue;
        // Ignoring a signal discards the samples that are still pending.
        if (is_for_samples(loan))
            client.set_action(loan->number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
        client.set_action(loan->number, program_action(loan), NULL);
    }
    reveal_blocks();
    loans[FIRST_CHOICE].number = loans[SECOND_CHOICE].number = 0;
    may_move = false;
    if (keeps_trap) return;
    loans[TRAP].number = 0;
    suspend_perf = NULL;
}

static void adopt_action(Loan *loan, const struct sigaction *action) {
    if (!is_ours(action)) keep_action(loan, action);
    install(loan);
    if (loan == &loans[FIRST_CHOICE] && loans[TRAP].number) install(&loans[TRAP]);
    if (move_if_needed()) client.on_move(signals_sampling_signal());
}

void signals_reclaim(void) {
    struct sigaction action;
    for (Loan *loan = loans; loan < loans + LOAN_COUNT; loan++)
        if (is_for_samples(loan) && client.set_action(loan->number, NULL, &action) == 0 &&
            !is_ours(&action))
            adopt_action(loan, &action);
}

int signals_sampling_signal(void) {
    return sampling_loan()->number;
}

bool signals_is_borrowed(int signal) {
    return find_loan(signal);
}

void signals_set_action(int signal, const struct sigaction *action, struct sigaction *previous) {
    Loan *loan = find_loan(signal);
    if (!loan) return;
    struct sigaction before = *program_action(loan);
    if (action) {
        adopt_action(loan, action);
        reveal_blocks();
        hide_blocks();
    }
    if (previous) *previous = before;
}

// Returns the hidden blocks after the change, and takes them out of `set`.
static unsigned hide_from(sigset_t *set, int how) {
    unsigned hidden = hidden_blocks;
    for (const Loan *loan = loans; loan < loans + LOAN_COUNT; loan++) {
        if (!loan->number) continue;
        bool is_named = sigismember(set, loan->number), blocks = is_named && how != SIG_UNBLOCK;
        if (blocks && may_hide(loan)) {
            // A real block, as in a handler, may end where no hook sees it.
            if (is_really_blocked(loan->number)) continue;
            sigdelset(set, loan->number);
            hidden |= bit_of(loan);
        } else if (is_named || how == SIG_SETMASK) {
            hidden &= ~bit_of(loan);
        }
    }
    return hidden;
}

int signals_change_mask(int (*change)(int, const sigset_t *, sigset_t *), int how,
                        const sigset_t *set, sigset_t *previous) {
    unsigned before = hidden_blocks;
    sigset_t real;
    if (set) {
        real = *set;
        hidden_blocks = hide_from(&real, how);
    }
    int result = change(how, set ? &real : NULL, previous);
    if (result != 0) hidden_blocks = before;
    for (const Loan *loan = loans; loan < loans + LOAN_COUNT; loan++)
        if (result == 0 && previous && loan->number && before & bit_of(loan))
            sigaddset(previous, loan->number);
    return result;
}

unsigned signals_hidden_blocks(void) {
    return hidden_blocks;
}

void signals_hide_blocks(unsigned inherited) {
    int saved_errno = errno;
    hidden_blocks |= inherited;
    hide_blocks();
    if (suspend_perf) suspend_perf(false);
    errno = saved_errno;
}

void signals_reveal_blocks(void) {
    stop_perf();
    reveal_blocks();
}

#endif
