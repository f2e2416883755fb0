#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/threads.h"

#include <pthread.h>

#include "sampler/collector.h"
#include "sampler/kernel.h"
#include "sampler/procfs.h"
#include "sampler/shortfalls.h"

enum { MOST_THREADS = 1 << 15 };

struct Thread {
    enum { THREAD_FREE, THREAD_RESERVED, THREAD_HOOKED, THREAD_FOUND } state;
    bool is_watched; // it has an alarm, if only one that could not be armed
    pid_t tid;
    Launch launch;
    Alarm alarm;
    uint64_t usage;           // when last read
    _Atomic uint64_t expired; // intervals that its signals have reported
    _Atomic uint64_t settled; // intervals that were sampled or counted as lost
};

// A new thread holds on to its entry, so the table outlives any one recording.
static Thread table[MOST_THREADS];

static struct {
    pthread_mutex_t lock;
    pid_t pid;
    size_t length;       // of the part of the table that was ever used
    size_t hooked_count; // with those that are reserved
    const AlarmSource *engine;
    bool is_sampling;
    int signal;
    uint64_t interval, random, counted_cpu_ns;
    uint64_t explained_cpu_ns;  // used before the start, or by watched threads that have ended
    uint64_t unwatched_samples; // counted so far
    int64_t owed_ns;            // used by threads that have ended, less what was sampled or counted
    void (*on_last_exit)(bool others_remain);
} threads = {.lock = PTHREAD_MUTEX_INITIALIZER};

// Its destructor is how a hooked thread tells of its end, however that comes about.
static pthread_key_t exit_key;
static bool has_exit_key;

// A handler of the program's that ran with the lock held could exit, and wait for the writer.
static void lock(sigset_t *mask) {
    block_all_signals(mask);
    pthread_mutex_lock(&threads.lock);
}

static void unlock(const sigset_t *mask) {
    pthread_mutex_unlock(&threads.lock);
    change_signal_mask(SIG_SETMASK, mask, NULL);
}

static uint64_t next_random(void) {
    return scramble(++threads.random);
}

// Returns how many of the thread's first `total` intervals nobody had settled.
static uint64_t settle(Thread *thread, uint64_t total) {
    uint64_t before = thread->settled;
    while (before < total && !atomic_compare_exchange_weak(&thread->settled, &before, total))
        continue;
    return before < total ? total - before : 0;
}

static bool claim(const siginfo_t *info, uint64_t *samples) {
    Expiry expiry;
    if (!threads.engine || !threads.engine->identify(info, &expiry)) return false;
    Thread *thread = &table[expiry.slot % MOST_THREADS];
    *samples = 0;
    if (thread->alarm.handle != expiry.handle) return true; // left over from an earlier alarm
    thread->expired += expiry.intervals;
    *samples = settle(thread, thread->expired);
    return true;
}

bool threads_take_signal(const siginfo_t *info, const ucontext_t *context) {
    uint64_t samples;
    if (!claim(info, &samples)) return false;
    if (!context)
        count_loss(LOSS_SIGNAL_BLOCKED, samples);
    else if (samples)
        collector_sample(
            &(Sample){.type = TYPE_EXECUTION_SAMPLE, .repeats = samples, .values = {STATE_DEFAULT}},
            context);
    return true;
}

static void watch(Thread *thread) {
    if (!threads.is_sampling || thread->is_watched) return;
    thread->expired = thread->settled = 0;
    AlarmRequest request = {thread->tid, (uint32_t)(thread - table), threads.signal,
                            threads.interval, next_random()};
    threads.engine->arm(&thread->alarm, &request);
    thread->usage = thread->alarm.origin;
    thread->is_watched = true;
}

static void unwatch(Thread *thread) {
    if (!thread->is_watched) return;
    threads.engine->disarm(&thread->alarm);
    // A thread that was found may have run on, and been sampled, since its usage was last read.
    uint64_t used = thread->usage - thread->alarm.origin;
    uint64_t sampled = thread->settled * threads.interval;
    threads.explained_cpu_ns += thread->state == THREAD_FOUND && sampled > used ? sampled : used;
    thread->is_watched = false;
}

// False if the thread is gone.
static bool read_usage(Thread *thread) {
    uint64_t usage = threads.engine->usage(thread->tid);
    if (usage < thread->usage || (!usage && syscall(SYS_tgkill, threads.pid, thread->tid, 0) != 0))
        return false;
    thread->usage = usage;
    return true;
}

static uint64_t due(const Thread *thread) {
    return threads.engine->due(&thread->alarm, thread->usage);
}

// Samples that are merely late, as during a long system call, will come at the right stack. Those
// that wait for a blocked signal would come at a wrong one.
static void write_off(Thread *thread, bool is_blocked, bool is_ending) {
    bool is_armed = thread->alarm.handle >= 0;
    if (is_armed && !is_blocked && !is_ending) return;
    Loss cause = !is_armed ? LOSS_NO_TIMER : is_blocked ? LOSS_SIGNAL_BLOCKED : LOSS_THREAD_END;
    count_loss(cause, settle(thread, due(thread)));
}

// One short thread may get a sample too many or too few. Many even out, unless a busy machine runs
// them between the kernel's ticks.
static void close_account(const Thread *thread) {
    threads.owed_ns += (int64_t)(thread->usage - thread->alarm.origin);
    threads.owed_ns -= (int64_t)(thread->settled * threads.interval);
    if (threads.owed_ns <= 0) return;
    count_loss(LOSS_THREAD_END, (uint64_t)threads.owed_ns / threads.interval);
    threads.owed_ns %= (int64_t)threads.interval;
}

static bool has_tid(const Thread *thread) {
    return thread->state == THREAD_HOOKED || thread->state == THREAD_FOUND;
}

static Thread *find(pid_t tid) {
    for (Thread *thread = table; thread < table + threads.length; thread++)
        if (has_tid(thread) && thread->tid == tid) return thread;
    return NULL;
}

static Thread *add(int state, pid_t tid) {
    Thread *thread = table;
    while (thread < table + threads.length && thread->state != THREAD_FREE) thread++;
    if (thread == table + MOST_THREADS) return NULL;
    if (thread == table + threads.length) threads.length++;
    *thread = (Thread){.state = state, .tid = tid, .alarm.handle = -1};
    threads.hooked_count += state != THREAD_FOUND;
    return thread;
}

static void release(Thread *thread) {
    unwatch(thread);
    threads.hooked_count -= thread->state != THREAD_FOUND;
    thread->state = THREAD_FREE;
}

static void hook_caller(Thread *thread) {
    pid_t tid = current_tid();
    Thread *earlier = find(tid);
    if (earlier) release(earlier);
    thread->state = THREAD_HOOKED;
    thread->tid = tid;
    watch(thread);
}

static bool has_found_threads(void) {
    for (Thread *thread = table; thread < table + threads.length; thread++)
        if (thread->state == THREAD_FOUND && read_usage(thread)) return true;
    return false;
}

static void on_thread_exit(void *entry) {
    Thread *thread = entry;
    if (threads.pid != getpid()) return;
    sigset_t mask;
    lock(&mask);
    if (thread->is_watched && read_usage(thread)) {
        write_off(thread, sigismember(&mask, threads.signal), false);
        close_account(thread);
    }
    release(thread);
    bool is_last = !threads.hooked_count, others_remain = is_last && has_found_threads();
    unlock(&mask);
    if (is_last) threads.on_last_exit(others_remain);
}

void threads_start(int signal, uint64_t counted_cpu_ns, void (*on_last_exit)(bool others_remain)) {
    if (!has_exit_key) has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
    sigset_t mask;
    lock(&mask);
    threads.pid = getpid();
    threads.signal = signal;
    threads.counted_cpu_ns = counted_cpu_ns;
    threads.on_last_exit = on_last_exit;
    threads.random = scramble(now_ns()) + (uint64_t)threads.pid;
    Thread *caller = add(THREAD_RESERVED, 0);
    if (caller) hook_caller(caller);
    unlock(&mask);
    if (has_exit_key) pthread_setspecific(exit_key, caller);
}

void threads_use_alarms(const AlarmSource *engine, uint64_t interval) {
    sigset_t mask;
    lock(&mask);
    threads.engine = engine;
    threads.interval = interval;
    threads.is_sampling = true;
    threads.unwatched_samples = 0;
    threads.owed_ns = 0;
    uint64_t used = threads.explained_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    // Rounded at random, so that the starts of many short processes add up.
    if (used > threads.counted_cpu_ns)
        count_loss(LOSS_PROCESS_START,
                   (used - threads.counted_cpu_ns + next_random() % interval) / interval);
    for (Thread *thread = table; thread < table + threads.length; thread++)
        if (has_tid(thread)) watch(thread);
    unlock(&mask);
}

void threads_stop(void) {
    sigset_t mask;
    lock(&mask);
    threads.is_sampling = false;
    for (Thread *thread = table; thread < table + threads.length; thread++) unwatch(thread);
    unlock(&mask);
}

void threads_change_signal(int signal) {
    sigset_t mask;
    lock(&mask);
    threads.signal = signal;
    for (Thread *thread = table; thread < table + threads.length; thread++) {
        if (!thread->is_watched || !read_usage(thread)) continue;
        unwatch(thread);
        watch(thread);
    }
    unlock(&mask);
}

void threads_forget(void) {
    threads.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    threads.length = threads.hooked_count = 0;
    threads.is_sampling = false;
}

Thread *threads_reserve(const Launch *launch) {
    sigset_t mask;
    lock(&mask);
    Thread *thread = has_exit_key ? add(THREAD_RESERVED, 0) : NULL;
    if (thread) thread->launch = *launch;
    unlock(&mask);
    return thread;
}

void threads_cancel(Thread *thread) {
    sigset_t mask;
    lock(&mask);
    release(thread);
    unlock(&mask);
}

Launch threads_enter(Thread *thread) {
    sigset_t mask;
    lock(&mask);
    hook_caller(thread);
    unlock(&mask);
    pthread_setspecific(exit_key, thread);
    return thread->launch;
}

static void adopt(int tid, int fd) {
    (void)fd;
    // In a new pid namespace /proc may still list the old numbers.
    if (tid == current_tid() || find(tid) || syscall(SYS_tgkill, threads.pid, tid, 0) != 0) return;
    Thread *thread = add(THREAD_FOUND, tid);
    if (thread) watch(thread);
}

// Whatever the process has used that no watched thread has: threads before they are found, and
// the first and last moments of all.
static void count_unwatched(uint64_t process_cpu_ns, uint64_t explained_ns) {
    uint64_t total = process_cpu_ns > explained_ns ? process_cpu_ns - explained_ns : 0;
    total /= threads.interval;
    if (total <= threads.unwatched_samples) return;
    count_loss(LOSS_UNWATCHED_THREAD, total - threads.unwatched_samples);
    threads.unwatched_samples = total;
}

static void review(uint64_t own_cpu_ns, bool is_ending) {
    uint64_t process_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID), watched_ns = 0;
    size_t alive = 1; // the writer
    for (Thread *thread = table; thread < table + threads.length; thread++) {
        if (!thread->is_watched) continue;
        if (!read_usage(thread)) {
            release(thread);
            continue;
        }
        alive++;
        watched_ns += thread->usage - thread->alarm.origin;
        if (due(thread) > thread->settled)
            write_off(thread, procfs_thread_holds_back(thread->tid, threads.signal), is_ending);
    }
    count_unwatched(process_cpu_ns, threads.explained_cpu_ns + watched_ns + own_cpu_ns);
    if (!is_ending && procfs_thread_count() != alive) procfs_each_number("/proc/self/task", adopt);
}

void threads_review(uint64_t own_cpu_ns, bool is_ending) {
    sigset_t mask;
    lock(&mask);
    if (threads.is_sampling) review(own_cpu_ns, is_ending);
    unlock(&mask);
}

#endif
