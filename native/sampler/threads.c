#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/threads.h"

#include <pthread.h>
#include <sys/mman.h>

#include "engines/perf_alarms.h"
#include "sampler/digest.h"
#include "sampler/kernel.h"
#include "sampler/options.h"
#include "sampler/procfs.h"

struct Thread {
    enum { THREAD_FREE, THREAD_RESERVED, THREAD_HOOKED, THREAD_FOUND } state;
    Watched facts;
    Launch launch;
};

// A new thread holds on to its entry, so the table outlives any one recording.
static Thread table[MOST_THREADS];

static struct {
    pthread_mutex_t lock;
    pid_t pid;
    size_t length;       // of the part of the table that was ever used
    size_t hooked_count; // with those that are reserved
    Watcher *_Atomic watchers[MOST_EVENTS];
    atomic_size_t watcher_count;
    atomic_int signal;
    uint64_t counted_cpu_ns;
    _Atomic uint64_t random;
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

int threads_signal(void) {
    return threads.signal;
}

uint64_t threads_counted_cpu_ns(void) {
    return threads.counted_cpu_ns;
}

uint64_t threads_random(void) {
    return scramble(++threads.random);
}

void *threads_new_table(size_t entry_size) {
    void *room =
        (void *)syscall(MMAP_CALL, NULL, MOST_THREADS * entry_size, (long)(PROT_READ | PROT_WRITE),
                        (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
    return room == MAP_FAILED ? NULL : room;
}

// False if the thread is gone.
static bool read_cpu(Thread *thread) {
    Watched *facts = &thread->facts;
    uint64_t cpu_ns = clock_ns(thread_cpu_clock(facts->tid));
    if (cpu_ns < facts->cpu_ns || (!cpu_ns && syscall(SYS_tgkill, threads.pid, facts->tid, 0) != 0))
        return false;
    facts->cpu_ns = cpu_ns;
    return true;
}

static void watch(Thread *thread) {
    read_cpu(thread);
    for (size_t index = 0; index < threads.watcher_count; index++)
        threads.watchers[index]->begin(threads.watchers[index], &thread->facts);
}

static void unwatch(Thread *thread, WatchEnd why, const sigset_t *mask) {
    if (!read_cpu(thread)) why = END_UNSEEN;
    for (size_t index = 0; index < threads.watcher_count; index++)
        threads.watchers[index]->end(threads.watchers[index], &thread->facts, why, mask);
}

static bool has_tid(const Thread *thread) {
    return thread->state == THREAD_HOOKED || thread->state == THREAD_FOUND;
}

static Thread *find(pid_t tid) {
    for (Thread *thread = table; thread < table + threads.length; thread++)
        if (has_tid(thread) && thread->facts.tid == tid) return thread;
    return NULL;
}

uint32_t threads_own_slot(void) {
    static THREAD_LOCAL uint32_t known;
    pid_t tid = current_tid();
    if (known < threads.length && has_tid(&table[known]) && table[known].facts.tid == tid)
        return known;
    const Thread *thread = find(tid);
    return known = thread ? thread->facts.slot : MOST_THREADS;
}

static bool offer_signal(const siginfo_t *info, const ucontext_t *context) {
    bool is_ours = perf_is_own_signal(info);
    Delivery delivery = {info, context, perf_alarms_enter(info)};
    // All of them, even those that have stopped: one signal can stand for several.
    for (size_t index = 0; index < MOST_EVENTS; index++) {
        Watcher *watcher = threads.watchers[index];
        if (!watcher) break;
        is_ours |= watcher->take(watcher, &delivery);
    }
    perf_alarms_leave(delivery.slot);
    return is_ours;
}

bool threads_take_signal(const siginfo_t *info, const ucontext_t *context) {
    if (context) return offer_signal(info, context);
    sigset_t mask; // as in a handler
    block_all_signals(&mask);
    bool is_ours = offer_signal(info, NULL);
    change_signal_mask(SIG_SETMASK, &mask, NULL);
    return is_ours;
}

static Thread *add(int state, pid_t tid) {
    Thread *thread = table;
    while (thread < table + threads.length && thread->state != THREAD_FREE) thread++;
    if (thread == table + MOST_THREADS) return NULL;
    if (thread == table + threads.length) threads.length++;
    *thread = (Thread){.state = state, .facts = {tid, (uint32_t)(thread - table), 0}};
    threads.hooked_count += state != THREAD_FOUND;
    return thread;
}

static void release(Thread *thread, WatchEnd why, const sigset_t *mask) {
    if (has_tid(thread)) unwatch(thread, why, mask);
    threads.hooked_count -= thread->state != THREAD_FOUND;
    thread->state = THREAD_FREE;
}

static void hook_caller(Thread *thread) {
    pid_t tid = current_tid();
    Thread *earlier = find(tid);
    if (earlier) release(earlier, END_OF_WATCH, NULL);
    thread->state = THREAD_HOOKED;
    thread->facts.tid = tid;
    watch(thread);
}

static bool has_found_threads(void) {
    for (Thread *thread = table; thread < table + threads.length; thread++)
        if (thread->state == THREAD_FOUND && read_cpu(thread)) return true;
    return false;
}

static void on_thread_exit(void *entry) {
    if (threads.pid != getpid()) return;
    sigset_t mask;
    lock(&mask);
    release(entry, END_OF_THREAD, &mask);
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
    for (size_t index = 0; index < MOST_EVENTS; index++) threads.watchers[index] = NULL;
    Thread *caller = add(THREAD_RESERVED, 0);
    if (caller) hook_caller(caller);
    unlock(&mask);
    if (has_exit_key) pthread_setspecific(exit_key, caller);
}

void threads_add_watcher(Watcher *watcher) {
    sigset_t mask;
    lock(&mask);
    threads.watchers[threads.watcher_count] = watcher;
    threads.watcher_count++;
    for (Thread *thread = table; thread < table + threads.length; thread++) {
        if (!has_tid(thread)) continue;
        read_cpu(thread);
        watcher->begin(watcher, &thread->facts);
    }
    unlock(&mask);
}

void threads_stop(void) {
    sigset_t mask;
    lock(&mask);
    for (Thread *thread = table; thread < table + threads.length; thread++)
        if (has_tid(thread)) unwatch(thread, END_OF_WATCH, NULL);
    threads.watcher_count = 0;
    unlock(&mask);
}

void threads_change_signal(int signal) {
    sigset_t mask;
    lock(&mask);
    threads.signal = signal;
    for (Thread *thread = table; thread < table + threads.length; thread++) {
        if (!has_tid(thread)) continue;
        unwatch(thread, END_OF_WATCH, NULL);
        watch(thread);
    }
    unlock(&mask);
}

void threads_forget(void) {
    threads.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    threads.length = threads.hooked_count = 0;
    threads.watcher_count = 0;
    threads.watchers[0] = NULL;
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
    release(thread, END_OF_WATCH, NULL);
    unlock(&mask);
}

Launch threads_enter(Thread *thread) {
    sigset_t mask;
    lock(&mask);
    hook_caller(thread);
    unlock(&mask);
    pthread_setspecific(exit_key, thread);
    for (size_t index = 0; index < threads.watcher_count; index++) {
        Watcher *watcher = threads.watchers[index];
        if (watcher && watcher->await) watcher->await(watcher, thread->facts.slot);
    }
    return thread->launch;
}

static void adopt(int tid, int fd) {
    (void)fd;
    // In a new pid namespace /proc may still list the old numbers.
    if (tid == current_tid() || find(tid) || syscall(SYS_tgkill, threads.pid, tid, 0) != 0) return;
    Thread *thread = add(THREAD_FOUND, tid);
    if (thread) watch(thread);
}

static void review(uint64_t own_cpu_ns, bool is_ending) {
    uint64_t process_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    size_t alive = 1; // the writer
    for (Thread *thread = table; thread < table + threads.length; thread++) {
        if (!has_tid(thread)) continue;
        if (!read_cpu(thread)) {
            release(thread, END_UNSEEN, NULL);
            continue;
        }
        alive++;
        for (size_t index = 0; index < threads.watcher_count; index++)
            threads.watchers[index]->review(threads.watchers[index], &thread->facts, is_ending);
    }
    for (size_t index = 0; index < threads.watcher_count; index++) {
        Watcher *watcher = threads.watchers[index];
        if (watcher->sum_up && process_cpu_ns > own_cpu_ns)
            watcher->sum_up(watcher, process_cpu_ns - own_cpu_ns);
    }
    if (!is_ending && procfs_thread_count() != alive) procfs_each_number("/proc/self/task", adopt);
}

void threads_review(uint64_t own_cpu_ns, bool is_ending) {
    sigset_t mask;
    lock(&mask);
    if (threads.watcher_count) review(own_cpu_ns, is_ending);
    unlock(&mask);
}

#endif
