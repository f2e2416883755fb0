// Samples each thread by the CPU time that it uses, and accounts for what was not sampled.
//
// Each thread has a timer. For rates above the kernel's tick it also has a perf event, which keeps
// the timer at bay for as long as its own samples keep up with the thread's clock. So the timer
// covers whatever the event misses: above all kernel mode, which only `cpu-clock` counts.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/cpu_timer.h"
#include "engines/engines.h"
#include "engines/kernel_chains.h"
#include "sampler/collector.h"
#include "sampler/kernel.h"
#include "sampler/procfs.h"
#include "sampler/shortfalls.h"

typedef struct {
    CpuTimer timer;
    uint64_t origin_ns;       // the thread's clock when the watch began
    _Atomic uint64_t expired; // intervals that the timer has reported
    _Atomic uint64_t settled; // intervals that were sampled or counted as lost
    atomic_bool is_late;      // its signal is blocked, and will come at a wrong stack
    uint64_t reviewed_ns;     // the thread's clock at the last review
    // The rest is the handler's.
    uint64_t perf_ns, postponed_ns; // the thread's clock at the last perf sample, and postponement
    uint64_t read_ns;               // its clock when a perf sample last read it
    uint64_t user_ns;               // its time in user mode at the timer's last signal
    uint64_t passed_ns;             // its clock at the last of those that took no sample
} Account;

static struct {
    Account *accounts;
    uint64_t interval_ns;
    PerfSource perf, chains;
    bool uses_perf, uses_chains;
    uint64_t explained_ns;      // used before the start, or during watches that have ended
    uint64_t watched_ns;        // used during those that go on, as a review adds it up
    uint64_t unwatched_samples; // counted so far
    int64_t owed_ns;            // used by threads that have ended, less what was sampled or counted
} cpu;

// Returns how many of the thread's first `total` intervals nobody had settled.
static uint64_t settle(Account *account, uint64_t total) {
    uint64_t before = account->settled;
    while (before < total && !atomic_compare_exchange_weak(&account->settled, &before, total))
        continue;
    return before < total ? total - before : 0;
}

static const Sample event = {.type = TYPE_EXECUTION_SAMPLE, .values = {STATE_DEFAULT}};

static void sample(uint64_t count, const ucontext_t *context) {
    Sample repeated = event;
    repeated.repeats = count;
    if (!context)
        count_loss(LOSS_SIGNAL_BLOCKED, count);
    else if (count)
        collector_sample(&repeated, context);
}

static uint64_t overdue_ns(const Account *account, uint64_t due) {
    uint64_t settled = account->settled;
    return due > settled ? (due - settled) * cpu.interval_ns : 0;
}

// Reading the clock is a sixth of the handler's work, so for a while a punctual event stands in.
static uint64_t clock_at_hit(Account *account, const PerfHits *hits) {
    uint64_t reckoned_ns = account->perf_ns + cpu.interval_ns;
    bool is_punctual = account->perf_ns && hits->periods == 1;
    if (is_punctual && reckoned_ns < account->read_ns + 2 * kernel_tick_ns()) return reckoned_ns;
    return account->read_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

// The timer's signal passes through the kernel and hides a hit that falls due just then: at every
// tick, if the event is in step with it. That time is this stack's, not a later system call's.
static bool timer_hid_a_hit(const Account *account, const PerfHits *hits) {
    // About as long as a signal takes. Any wider, and it would claim real time in the kernel.
    uint64_t near_ns = (cpu.interval_ns < NS_PER_MS ? cpu.interval_ns : NS_PER_MS) / 16;
    uint64_t missed_ns = account->perf_ns + cpu.interval_ns, passed_ns = account->passed_ns;
    return hits->periods > hits->records && passed_ns > account->perf_ns &&
           passed_ns < missed_ns + near_ns && missed_ns < passed_ns + near_ns;
}

// The event and the clock drift apart, as when a hypervisor takes the CPU. The clock is right.
static void take_perf_hits(Account *account, const PerfHits *hits, const Delivery *delivery) {
    uint64_t now = clock_at_hit(account, hits), tick_ns = kernel_tick_ns();
    uint64_t due = cpu_timer_due(&account->timer, now), total = account->settled + hits->records;
    bool sees_all = !cpu.perf.attributes.exclude_kernel || !account->perf_ns;
    if (timer_hid_a_hit(account, hits)) total++;
    if (total > due + 1) total = due + 1;
    if (sees_all && total + 1 < due) total = due - 1;
    uint64_t count = settle(account, total);
    if (hits->is_late || !delivery->context)
        count_loss(LOSS_SIGNAL_BLOCKED, count);
    else
        perf_sample(&cpu.perf, delivery->slot, count, &event, NULL, delivery->context);
    account->perf_ns = now;
    if (now < account->postponed_ns + 2 * tick_ns) return;
    if (overdue_ns(account, due) >= tick_ns + cpu.interval_ns) return;
    cpu_timer_postpone(&account->timer, 2 * (tick_ns + cpu.interval_ns));
    account->postponed_ns = now;
}

// The kernel's encoding of the calling thread's clock of user mode, which moves at ticks.
static const clockid_t own_user_clock = (clockid_t)(~0U << 3 | 5);

// Time in kernel mode belongs to a stack at which a tick found the thread there. The kernel charges
// each tick to one mode, so the user time tells; a long system call shows as a gap in the samples.
static bool tick_was_in_kernel(Account *account, bool has_event, uint64_t now) {
    uint64_t before_ns = account->user_ns;
    account->user_ns = clock_ns(own_user_clock);
    return account->user_ns == before_ns ||
           (has_event && account->perf_ns &&
            now > account->perf_ns + kernel_tick_ns() + cpu.interval_ns);
}

static void take_what_perf_missed(Account *account, bool has_event, const Delivery *delivery) {
    enum { MOST_TICKS_OVERDUE = 16 };
    uint64_t now = clock_ns(CLOCK_THREAD_CPUTIME_ID), due = cpu_timer_due(&account->timer, now);
    bool is_in_kernel = tick_was_in_kernel(account, has_event, now);
    if (is_in_kernel && cpu.uses_chains && delivery->context)
        kernel_chains_sample(&cpu.chains, delivery, settle(account, due), cpu.interval_ns);
    else if (is_in_kernel || !has_event || !account->perf_ns ||
             overdue_ns(account, due) > MOST_TICKS_OVERDUE * kernel_tick_ns() + cpu.interval_ns)
        sample(settle(account, due), delivery->context);
    else
        account->passed_ns = now;
}

static bool take(Watcher *watcher, const Delivery *delivery) {
    (void)watcher;
    const PerfHits *hits = cpu.uses_perf ? perf_hits(&cpu.perf, delivery->slot) : NULL;
    if (hits && hits->records) take_perf_hits(&cpu.accounts[delivery->slot], hits, delivery);
    Expiry expiry;
    if (!cpu_timer_identify(delivery->info, TIMER_OF_CPU, &expiry)) return false;
    Account *account = &cpu.accounts[expiry.slot];
    if (!timer_has_id(account->timer.handle, expiry.handle)) return true;
    account->expired += expiry.intervals;
    if (atomic_exchange(&account->is_late, false))
        sample(settle(account, cpu_timer_due(&account->timer, clock_ns(CLOCK_THREAD_CPUTIME_ID))),
               NULL);
    else if (cpu.uses_perf)
        take_what_perf_missed(account, hits, delivery);
    else
        sample(settle(account, account->expired), delivery->context);
    return true;
}

static void begin(Watcher *watcher, const Watched *thread) {
    (void)watcher;
    Account *account = &cpu.accounts[thread->slot];
    *account = (Account){.timer.handle = -1, .origin_ns = thread->cpu_ns};
    cpu_timer_arm(&account->timer, TIMER_OF_CPU, thread, cpu.interval_ns);
    if (cpu.uses_perf) perf_alarm_request(&cpu.perf, thread);
    if (cpu.uses_chains) perf_alarm_request(&cpu.chains, thread);
}

// Samples that are merely late, as during a long system call, will come at the right stack. Those
// that wait for a blocked signal would come at a wrong one.
static void write_off(Account *account, uint64_t cpu_ns, bool is_blocked, bool is_ending) {
    bool is_armed = account->timer.handle >= 0;
    if (is_armed && !is_blocked && !is_ending) return;
    if (is_blocked) account->is_late = true;
    Loss cause = !is_armed ? LOSS_NO_TIMER : is_blocked ? LOSS_SIGNAL_BLOCKED : LOSS_THREAD_END;
    count_loss(cause, settle(account, cpu_timer_due(&account->timer, cpu_ns)));
}

// One short thread may get a sample too many or too few. Many even out, unless a busy machine runs
// them between the kernel's ticks.
static void close_account(const Account *account, uint64_t used_ns) {
    cpu.owed_ns += (int64_t)used_ns - (int64_t)(account->settled * cpu.interval_ns);
    if (cpu.owed_ns <= 0) return;
    count_loss(LOSS_THREAD_END, (uint64_t)cpu.owed_ns / cpu.interval_ns);
    cpu.owed_ns %= (int64_t)cpu.interval_ns;
}

static void end(Watcher *watcher, const Watched *thread, WatchEnd why, const sigset_t *mask) {
    (void)watcher;
    Account *account = &cpu.accounts[thread->slot];
    uint64_t used_ns = thread->cpu_ns - account->origin_ns;
    if (cpu.uses_perf) perf_alarm_close(&cpu.perf, thread->slot);
    if (cpu.uses_chains) perf_alarm_close(&cpu.chains, thread->slot);
    if (why == END_OF_THREAD) {
        write_off(account, thread->cpu_ns, sigismember(mask, threads_signal()), false);
        close_account(account, used_ns);
    }
    cpu_timer_disarm(&account->timer);
    // It may have run on, and been sampled, since its clock was last read.
    uint64_t sampled_ns = account->settled * cpu.interval_ns;
    cpu.explained_ns += why == END_UNSEEN && sampled_ns > used_ns ? sampled_ns : used_ns;
}

// Asking /proc is dear. A timer is checked only at ticks, and a thread that has not run since the
// last review is as it was.
static bool looks_blocked(const Account *account, uint64_t cpu_ns) {
    uint64_t grace_ns = cpu.uses_perf ? kernel_tick_ns() : 0;
    return cpu_ns != account->reviewed_ns && cpu_ns > grace_ns &&
           cpu_timer_due(&account->timer, cpu_ns - grace_ns) > account->settled;
}

static void review(Watcher *watcher, const Watched *thread, bool is_ending) {
    (void)watcher;
    Account *account = &cpu.accounts[thread->slot];
    cpu.watched_ns += thread->cpu_ns - account->origin_ns;
    if (cpu.uses_perf) perf_alarm_review(&cpu.perf, thread, false);
    if (is_ending ? cpu_timer_due(&account->timer, thread->cpu_ns) > account->settled
                  : looks_blocked(account, thread->cpu_ns))
        write_off(account, thread->cpu_ns, procfs_thread_holds_back(thread->tid, threads_signal()),
                  is_ending);
    account->reviewed_ns = thread->cpu_ns;
}

// Whatever the process has used that no watched thread has: threads before they are found, and
// the first and last moments of all.
static void sum_up(Watcher *watcher, uint64_t process_cpu_ns) {
    (void)watcher;
    uint64_t explained_ns = cpu.explained_ns + cpu.watched_ns;
    cpu.watched_ns = 0;
    uint64_t total = process_cpu_ns > explained_ns ? process_cpu_ns - explained_ns : 0;
    total /= cpu.interval_ns;
    if (total <= cpu.unwatched_samples) return;
    count_loss(LOSS_UNWATCHED_THREAD, total - cpu.unwatched_samples);
    cpu.unwatched_samples = total;
}

static void open_books(void) {
    cpu.unwatched_samples = 0;
    cpu.owed_ns = 0;
    uint64_t used_ns = cpu.explained_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t counted_ns = threads_counted_cpu_ns();
    // Rounded at random, so that the starts of many short processes add up.
    if (used_ns > counted_ns)
        count_loss(LOSS_PROCESS_START,
                   (used_ns - counted_ns + threads_random() % cpu.interval_ns) / cpu.interval_ns);
}

static bool claims(const char *event) {
    return strcmp(event, "cpu") == 0 || strcmp(event, "cpu-clock") == 0;
}

static bool start_perf(bool may_trap) {
    char reason[200];
    cpu.perf.shuns_traps = !may_trap;
    cpu.perf.name = "cpu's perf event";
    cpu.perf.attributes = (PerfAttributes){.type = PERF_TYPE_SOFTWARE,
                                           .config = PERF_COUNT_SW_CPU_CLOCK,
                                           .sample_period = cpu.interval_ns,
                                           .exclude_kernel = !may_trap};
    if (perf_choose_mode(&cpu.perf.attributes, reason, sizeof reason))
        return perf_source_start(&cpu.perf);
    add_warning("cpu falls back to timers, which take at most %u different stacks a second: %s",
                (unsigned)(NS_PER_SECOND / kernel_tick_ns()), reason);
    return false;
}

static void start(const EventRequest *request, const Options *options) {
    static Watcher watcher = {begin, end, take, review, sum_up, NULL};
    for (const EventRequest *earlier = options->events; earlier < request; earlier++)
        if (claims(earlier->name)) return;
    if (!cpu.accounts) cpu.accounts = threads_new_table(sizeof(Account));
    if (!cpu.accounts) {
        add_warning("cpu is not recorded: out of memory");
        return;
    }
    cpu.interval_ns = request->interval ? request->interval : options->interval_ns;
    bool is_cpu_clock = strcmp(request->name, "cpu-clock") == 0;
    cpu.uses_perf =
        (is_cpu_clock || cpu.interval_ns < kernel_tick_ns()) && start_perf(is_cpu_clock);
    cpu.uses_chains =
        cpu.uses_perf && cpu.perf.attributes.exclude_kernel && kernel_chains_start(&cpu.chains);
    open_books();
    threads_add_watcher(&watcher);
    engines_describe(TYPE_EXECUTION_SAMPLE, "event", "cpu");
    engines_describe(TYPE_EXECUTION_SAMPLE, "engine",
                     cpu.uses_chains ? "perf"
                     : cpu.uses_perf ? perf_engine_name(&cpu.perf)
                                     : "timer");
    engines_describe_number(TYPE_EXECUTION_SAMPLE, "interval", cpu.interval_ns);
}

const Engine cpu_engine = {
    .claims = claims, .start = start, .stop = perf_sources_stop, .forget = perf_sources_forget};

#endif
