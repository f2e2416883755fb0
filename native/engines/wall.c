// Samples every thread by elapsed time, and signals none that may be in a system call.
//
// Once in each interval the writer looks at each thread. It walks a blocked one's stack itself, and
// reuses that while the thread's CPU clock stands still. A thread that runs, or waits for a CPU,
// owes a sample instead, and pays when a timer on its own CPU clock next fires.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/cpu_timer.h"
#include "engines/engines.h"
#include "engines/idle.h"
#include "sampler/collector.h"
#include "sampler/kernel.h"
#include "sampler/pages.h"
#include "sampler/procfs.h"
#include "sampler/shortfalls.h"
#include "sampler/writer_thread.h"

// A batch that is younger waits for the next round.
static const uint64_t batch_ns = 300 * NS_PER_MS;
// A thread that hardly runs would owe for long, so after this it pays with its blocked stack.
static const uint64_t credit_ns = 250 * NS_PER_MS;
// The timer and the writer disagree by chance. More than this means that the writer, short of a
// CPU, tends to look when the thread has just given one up.
enum { MOST_PREPAID = 2 };

typedef struct {
    _Atomic pid_t tid; // zero while the slot is empty
    CpuTimer timer;
    _Atomic uint64_t instants; // of sampling, that the thread is accounted for
    _Atomic int64_t owed;
    _Atomic uint64_t paid_ns; // when it last paid
    atomic_bool is_late;      // its signal is blocked, and will come at a wrong stack
} Account;

static struct {
    Account *accounts;
    Idler *_Atomic idlers; // the writer's
    _Atomic uint32_t length;
    uint64_t interval_ns, origin_ns, seed, next_ns;
    int64_t owed; // by threads that have ended
} wall;

// Each interval has its instant at a random place, so that no rhythm of the program's can hide.
static uint64_t instant_ns(uint64_t index) {
    return wall.origin_ns + index * wall.interval_ns +
           scramble(wall.seed + index) % wall.interval_ns;
}

static uint64_t instants_until(uint64_t now) {
    uint64_t index = (now - wall.origin_ns) / wall.interval_ns;
    return index + (now >= instant_ns(index));
}

static int64_t new_instants(Account *account, uint64_t now) {
    uint64_t total = instants_until(now), before = account->instants;
    while (before < total && !atomic_compare_exchange_weak(&account->instants, &before, total))
        continue;
    return before < total ? (int64_t)(total - before) : 0;
}

// Returns what the thread owed, or `least` if that is more.
static uint64_t pay(Account *account, int64_t least) {
    int64_t owed = account->owed, paid;
    do paid = owed > least ? owed : least;
    while (!atomic_compare_exchange_weak(&account->owed, &owed, owed - paid));
    return (uint64_t)paid;
}

static bool take(Watcher *watcher, const Delivery *delivery) {
    (void)watcher;
    const ucontext_t *context = delivery->context;
    Expiry expiry;
    if (!cpu_timer_identify(delivery->info, TIMER_OF_WALL, &expiry)) return false;
    Account *account = &wall.accounts[expiry.slot];
    if (!timer_has_id(account->timer.handle, expiry.handle)) return true;
    bool is_late = atomic_exchange(&account->is_late, false) || !context;
    uint64_t samples = pay(account, is_late ? 0 : (int64_t)expiry.intervals), now = now_ns();
    account->paid_ns = now;
    if (is_late)
        count_loss(LOSS_WALL, samples);
    else
        collector_sample(&(Sample){.type = TYPE_WALL_CLOCK_SAMPLE,
                                   .ticks = now,
                                   .values = {STATE_RUNNABLE, samples}},
                         context);
    return true;
}

static void begin(Watcher *watcher, const Watched *thread) {
    (void)watcher;
    Account *account = &wall.accounts[thread->slot];
    account->paid_ns = now_ns();
    account->instants = instants_until(account->paid_ns);
    account->owed = 0;
    account->is_late = false;
    cpu_timer_arm(&account->timer, TIMER_OF_WALL, thread, wall.interval_ns);
    account->tid = thread->tid;
    if (thread->slot >= wall.length) wall.length = thread->slot + 1;
}

// Short threads get a sample too many or too few, which evens out among them.
static void write_off(int64_t owed) {
    wall.owed += owed;
    if (wall.owed <= 0) return;
    count_loss(LOSS_WALL, (uint64_t)wall.owed);
    wall.owed = 0;
}

static void end(Watcher *watcher, const Watched *thread, WatchEnd why, const sigset_t *mask) {
    (void)watcher, (void)mask;
    Account *account = &wall.accounts[thread->slot];
    account->tid = 0;
    cpu_timer_disarm(&account->timer);
    if (why != END_UNSEEN) write_off(account->owed + new_instants(account, now_ns()));
}

static void follow(Idler *idler, pid_t tid) {
    if (idler->tid == tid) return;
    idler_flush(idler, NULL);
    idler_free(idler);
    idler_begin(idler, tid);
}

static void review(Watcher *watcher, const Watched *thread, bool is_ending) {
    (void)watcher;
    Account *account = &wall.accounts[thread->slot];
    if (wall.idlers) follow(&wall.idlers[thread->slot], thread->tid);
    if (account->owed <= 0) return;
    bool is_blocked = procfs_thread_holds_back(thread->tid, threads_signal());
    if (is_blocked) account->is_late = true;
    if (is_blocked || is_ending || account->timer.handle < 0) write_off((int64_t)pay(account, 0));
}

static void look_at(Account *account, Idler *idler, uint64_t now) {
    pid_t tid = account->tid;
    follow(idler, tid);
    int64_t samples = tid ? new_instants(account, now) : 0;
    uint64_t cpu_ns = samples && !collector_is_paused() ? clock_ns(thread_cpu_clock(tid)) : 0;
    if (!cpu_ns) return;
    if (cpu_ns != idler->cpu_ns) idler_flush(idler, NULL);
    TaskState state = idler_look(idler, cpu_ns);
    if (state == TASK_BLOCKED) {
        int64_t prepaid = -account->owed - MOST_PREPAID;
        prepaid = prepaid < 0 ? 0 : prepaid < samples ? prepaid : samples;
        account->owed += prepaid;
        idler_add(idler, (uint64_t)(samples - prepaid), now);
        if (account->paid_ns + credit_ns < now) idler_write_runnable(idler, pay(account, 0), now);
    } else if (idler->has_stack && idler->cpu_ns == cpu_ns) {
        idler_write_runnable(idler, (uint64_t)samples, now);
    } else {
        account->owed += samples;
    }
}

static uint64_t tick(void) {
    Idler *idlers = wall.idlers;
    if (!idlers) return UINT64_MAX;
    uint64_t now = now_ns();
    if (now < wall.next_ns) return wall.next_ns;
    uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (uint32_t slot = 0; slot < wall.length; slot++)
        look_at(&wall.accounts[slot], &idlers[slot], now);
    // Thousands of threads must not cost more than a fifth of a core. A later look counts for more.
    uint64_t rested_ns = now + 5 * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
    return wall.next_ns = instant_ns(instants_until(rested_ns));
}

static void gather(Recording *recording, bool is_ending) {
    Idler *idlers = wall.idlers;
    uint64_t now = now_ns();
    for (uint32_t slot = 0; idlers && slot < wall.length; slot++)
        if (is_ending || recording->is_awaited || idlers[slot].first_ns + batch_ns < now)
            idler_flush(&idlers[slot], recording);
}

static bool claims(const char *event) {
    return strcmp(event, "wall") == 0;
}

static void start(const EventRequest *request, const Options *options) {
    static Watcher watcher = {begin, end, take, review, NULL, NULL};
    if (!wall.accounts) wall.accounts = threads_new_table(sizeof(Account));
    Idler *idlers = wall.accounts ? pages_allocate(MOST_THREADS * sizeof *idlers) : NULL;
    if (!idlers) {
        add_warning("wall is not recorded: out of memory");
        return;
    }
    for (uint32_t slot = 0; slot < wall.length; slot++) wall.accounts[slot].tid = 0;
    wall.length = 0;
    wall.owed = 0;
    wall.interval_ns = request->interval ? request->interval : options->interval_ns;
    wall.origin_ns = wall.next_ns = now_ns();
    wall.seed = threads_random();
    threads_add_watcher(&watcher);
    wall.idlers = idlers;
    // A server's worker changes its user at once, and its files must be open by then.
    if (geteuid() == 0) writer_thread_await_round();
    engines_describe_number(TYPE_WALL_CLOCK_SAMPLE, "wall", wall.interval_ns);
}

static void stop(void) {
    Idler *idlers = atomic_exchange(&wall.idlers, NULL);
    for (uint32_t slot = 0; idlers && slot < wall.length; slot++) idler_free(&idlers[slot]);
    pages_free(idlers, MOST_THREADS * sizeof *idlers);
}

static void forget(void) {
    wall.idlers = NULL;
}

const Engine wall_engine = {.claims = claims,
                            .start = start,
                            .stop = stop,
                            .forget = forget,
                            .gather = gather,
                            .tick = tick};

#endif
