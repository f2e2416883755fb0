#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/account.h"

#include <stdlib.h>

#include "sampler/kernel.h"
#include "sampler/shortfalls.h"
#include "writer/types.h"

// A thread that hardly runs would owe wall samples for long, so after this it pays with its sleep.
static const uint64_t credit_ns = 250 * NS_PER_MS;
// The kernel's longest tick, by which a running thread's clock can lag.
static const uint64_t tick_ns = 10 * NS_PER_MS;
// A thread that was woken has the same clock until it gets a CPU. That matters for short sleeps.
enum { EARLY_LOOKS = 8 };
// Each locks a megabyte or so.
enum { MOST_COPIERS = 256 };

static bool read_clock(Account *account, Books *books) {
    TaskClock clock;
    if (!task_read_clock(&account->task, &clock) || clock.cpu_ns < account->clock.cpu_ns)
        return false;
    uint64_t used_ns = clock.cpu_ns - account->clock.cpu_ns;
    account->clock = clock;
    account->unpaid_ns += (int64_t)used_ns;
    account->used_ns += used_ns;
    books->seen_cpu_ns += used_ns;
    return true;
}

static uint64_t cpu_owed(const Account *account, const Books *books) {
    bool owes = books->cpu_interval_ns && account->unpaid_ns > 0;
    return owes ? (uint64_t)account->unpaid_ns / books->cpu_interval_ns : 0;
}

static uint64_t pay_cpu(Account *account, const Books *books, uint64_t samples) {
    account->unpaid_ns -= (int64_t)(samples * books->cpu_interval_ns);
    return samples;
}

static void write_off_cpu(Account *account, Books *books, const char *cause, uint64_t samples) {
    if (pay_cpu(account, books, samples))
        recording_add_tally(&books->scene->recording, TYPE_LOST_SAMPLES, cause, samples);
}

static void write_off_wall(Account *account) {
    count_loss(LOSS_WALL, account->wall_owed);
    account->wall_owed = 0;
}

static void pay_wall(Account *account, Books *books, const Trace *trace, uint64_t ticks) {
    scene_write_wall(books->scene, &account->task, trace, STATE_RUNNABLE, account->wall_owed, ticks,
                     ticks);
    account->wall_owed = 0;
    account->wall_paid_ns = ticks;
}

static void pay_running(Account *account, Books *books, const Trace *trace, uint64_t cpu_samples) {
    task_read_name(&account->task);
    scene_write_cpu(books->scene, &account->task, trace, pay_cpu(account, books, cpu_samples));
    pay_wall(account, books, trace, trace->sample.ticks);
}

static void close_copier(Account *account, Books *books) {
    books->copier_count -= copier_is_open(&account->copier);
    copier_close(&account->copier);
}

static void turn_to_stops(Account *account, Books *books) {
    close_copier(account, books);
    account->needs_stops = true;
}

typedef struct {
    Account *account;
    const Books *books;
} Opening;

static void ask_for_copier(void *context) {
    const Opening *opening = context;
    Account *account = opening->account;
    account->needs_stops = !copier_open(&account->copier, &opening->books->perf, account->task.tid);
}

static void open_copier(Account *account, Books *books) {
    if (!books->has_perf || account->needs_stops || books->copier_count == MOST_COPIERS) return;
    // Opening can take a while. The first copy pays for that time too.
    stop_release_during(ask_for_copier, &(Opening){account, books});
    books->copier_count += !account->needs_stops;
    // If the thread is gone, the id may have been another's.
    if (!read_clock(account, books)) close_copier(account, books);
    account->copied_ns = account->unpaid_ns > 0 ? (uint64_t)account->unpaid_ns : 0;
}

// How far the copies may be from the clock without either being wrong.
static int64_t slack_ns(const Books *books) {
    return (int64_t)(2 * books->cpu_interval_ns + tick_ns);
}

// Perf also counts time that a hypervisor took. The clock is right.
static uint64_t worth_of_copy(Account *account, const Books *books) {
    if (!books->cpu_interval_ns) return 0;
    account->copied_ns += books->perf.sample_period;
    uint64_t samples = account->copied_ns / books->cpu_interval_ns;
    account->copied_ns %= books->cpu_interval_ns;
    return account->unpaid_ns < -slack_ns(books) ? 0 : samples;
}

static void take_copies(Account *account, Books *books) {
    Scene *scene = books->scene;
    while (copier_take(&account->copier, &scene->latest_copy)) {
        const Trace *trace = scene_walk_copy(scene, &account->task, &scene->latest_copy);
        if (!trace) continue;
        bool is_torn = scene_is_torn(scene, trace);
        account->needs_holding |= is_torn || trace->is_cut;
        if (!is_torn) pay_running(account, books, trace, worth_of_copy(account, books));
        if (is_torn || (trace->is_cut && books->can_stop)) turn_to_stops(account, books);
    }
}

static void write_off_what_perf_missed(Account *account, Books *books) {
    enum { TOLERATED_PART = 20 };
    int64_t missed_ns = account->unpaid_ns - (int64_t)account->copied_ns;
    if (!books->cpu_interval_ns || missed_ns <= slack_ns(books)) return;
    uint64_t samples = (uint64_t)missed_ns / books->cpu_interval_ns - 1;
    bool sees_kernel = !books->perf.exclude_kernel;
    write_off_cpu(account, books, sees_kernel ? "buffer full" : "in the kernel", samples);
    account->missed_ns += samples * books->cpu_interval_ns;
    if (!sees_kernel && books->can_stop && account->missed_ns > account->used_ns / TOLERATED_PART)
        turn_to_stops(account, books);
}

void account_flush(Account *account, Books *books, uint64_t before_ns) {
    Sleep *sleep = &account->sleep;
    if (!sleep->samples || sleep->first_ns >= before_ns) return;
    scene_write_wall(books->scene, &account->task, sleep->trace, STATE_SLEEPING, sleep->samples,
                     sleep->first_ns, sleep->last_ns);
    sleep->samples = 0;
}

static bool is_in_same_sleep(const Account *account) {
    return account->sleep.trace && task_clocks_equal(account->sleep.clock, account->clock);
}

static bool begin_sleep(Account *account, Books *books, const Registers *registers) {
    const Trace *walked =
        scene_walk_blocked(books->scene, &account->task, registers, account->clock);
    Trace *trace = walked ? trace_duplicate(walked) : NULL;
    if (!trace) return false;
    account_flush(account, books, UINT64_MAX);
    free(account->sleep.trace);
    account->sleep = (Sleep){.trace = trace, .clock = account->clock};
    task_read_name(&account->task);
    return true;
}

static void add_sleep(Account *account, Books *books, uint64_t instants) {
    Sleep *sleep = &account->sleep;
    bool is_first = !sleep->looks++;
    sleep->last_ns = account->blocked_ns;
    if (!sleep->samples) sleep->first_ns = sleep->last_ns;
    sleep->samples += instants;
    // So that its frames are named before the process can end.
    if (is_first) account_flush(account, books, UINT64_MAX);
    if (account->wall_paid_ns + credit_ns < sleep->last_ns)
        pay_wall(account, books, sleep->trace, sleep->last_ns);
}

static void request_stop(Account *account, Books *books) {
    int error = stop_request(account->task.tid);
    account->is_stopping = !error;
    // Another jfrtool has a thread only for an instant.
    account->refusals = error ? account->refusals + 1 : 0;
    const char *reason = account->refusals > 2
                             ? stop_explain(account->task.process, account->task.tid, error)
                             : NULL;
    if (!reason) return;
    add_warning("running threads of %s are not sampled, since they cannot be stopped: %s",
                books->scene->process.name, reason);
    write_off_cpu(account, books, "thread could not be stopped", cpu_owed(account, books));
    write_off_wall(account);
}

bool account_look(Account *account, Books *books, uint64_t instants) {
    TaskClock before = account->clock;
    if (account->is_stopping) {
        if (task_read_state(&account->task, &(Registers){0}) == TASK_GONE)
            return read_clock(account, books);
        account->wall_owed += instants;
        return true;
    }
    if (!read_clock(account, books)) return false;
    bool has_run = !task_clocks_equal(before, account->clock);
    if (has_run && !copier_is_open(&account->copier)) open_copier(account, books);
    take_copies(account, books);
    bool has_copier = copier_is_open(&account->copier);
    if (has_copier) write_off_what_perf_missed(account, books);
    if (!instants && (has_copier || !has_run || !cpu_owed(account, books))) return true;

    Registers registers;
    bool is_asleep = is_in_same_sleep(account) && account->sleep.looks >= EARLY_LOOKS;
    TaskState state = is_asleep ? TASK_BLOCKED : task_read_state(&account->task, &registers);
    if (state == TASK_BLOCKED) account->blocked_ns = now_ns();
    if (state == TASK_GONE || (state == TASK_BLOCKED && !instants)) return true;
    if (state == TASK_BLOCKED &&
        (is_in_same_sleep(account) || begin_sleep(account, books, &registers))) {
        add_sleep(account, books, instants);
        return true;
    }
    account->wall_owed += instants;
    if (is_in_same_sleep(account))
        pay_wall(account, books, account->sleep.trace, now_ns());
    else if (state == TASK_RUNNABLE && !has_copier)
        request_stop(account, books);
    return true;
}

// A thread that had no CPU when it was asked to stop is where it lost that. A system call is a
// likely place for it however little time it takes, and so is the one in which the thread slept.
static bool is_fair_place(const Account *account, const Stop *stop, uint64_t turns_before) {
    enum { LEAST_PROGRESS_NS = 50000 };
    if (!stop->is_in_call || account->clock.turns == turns_before) return true;
    return account->doubted_ns && account->clock.cpu_ns - account->doubted_ns > LEAST_PROGRESS_NS &&
           account->blocked_ns + credit_ns < now_ns();
}

void account_take_stop(Account *account, Books *books, const Stop *stop) {
    uint64_t turns_before = account->clock.turns;
    // If the thread is gone, this is another with the same id.
    bool is_same_thread = read_clock(account, books);
    bool is_fair = is_fair_place(account, stop, turns_before);
    uint64_t cpu_samples = is_fair ? cpu_owed(account, books) : 0;
    const Trace *trace = NULL;
    if (is_same_thread && (cpu_samples || account->wall_owed))
        trace = scene_walk_stopped(books->scene, &account->task, stop, &account->needs_holding);
    else
        stop_release(stop);
    account->is_stopping = false;
    account->doubted_ns = is_fair || !cpu_owed(account, books) ? 0 : account->clock.cpu_ns;
    if (trace) pay_running(account, books, trace, cpu_samples);
}

void account_open(Account *account, Books *books, pid_t tid, bool is_new) {
    *account = (Account){.wall_paid_ns = now_ns()};
    task_open(&account->task, &books->scene->process, tid);
    account->needs_holding = books->scene->python->name;
    if (!is_new) task_read_clock(&account->task, &account->clock);
    // A random start lets threads be sampled that use less than an interval.
    if (books->cpu_interval_ns)
        account->unpaid_ns = (int64_t)(scramble(account->wall_paid_ns) % books->cpu_interval_ns);
}

void account_close(Account *account, Books *books) {
    read_clock(account, books);
    take_copies(account, books);
    const char *cause =
        copier_is_open(&account->copier) ? "thread ended first" : "never caught running";
    write_off_cpu(account, books, cause, cpu_owed(account, books));
    write_off_wall(account);
    account_flush(account, books, UINT64_MAX);
    close_copier(account, books);
    free(account->sleep.trace);
    task_close(&account->task);
}

#endif
