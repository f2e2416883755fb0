// Each scenario prints how long it waited, as lines of `FUNCTION NANOSECONDS`.
#include "scenario.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <threads.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static mtx_t c11_mutex;

static void state(const char *function, double ms) {
    printf("%s %.0f\n", function, ms * 1e6);
}

static struct timespec *after(clockid_t clock, long ms) {
    static __thread struct timespec time;
    clock_gettime(clock, &time);
    long ns = time.tv_nsec + ms * 1000000;
    time = (struct timespec){time.tv_sec + ns / 1000000000, ns % 1000000000};
    return &time;
}

static sem_t has_started;

// A thread that waits once, and then lets go.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define WAY(name, call, result, release)                                                           \
    FRAME void *name(void *unused) {                                                               \
        sem_post(&has_started);                                                                    \
        double start = clock_ms(CLOCK_MONOTONIC);                                                  \
        errno = EDOM;                                                                              \
        CHECK((call) == (result) && errno == EDOM);                                                \
        double waited = clock_ms(CLOCK_MONOTONIC) - start;                                         \
        release;                                                                                   \
        state(#name, waited);                                                                      \
        return unused;                                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)
#define ON_MUTEX(name, call) WAY(name, call, 0, pthread_mutex_unlock(&mutex))
#define ON_RWLOCK(name, call) WAY(name, call, 0, pthread_rwlock_unlock(&rwlock))
#define LATE after(CLOCK_REALTIME, 100000)
#define LATE_BY_CLOCK CLOCK_MONOTONIC, after(CLOCK_MONOTONIC, 100000)

static pthread_mutex_t robust, inheriting;

ON_MUTEX(by_lock, pthread_mutex_lock(&mutex))
ON_MUTEX(by_timedlock, pthread_mutex_timedlock(&mutex, LATE))
ON_MUTEX(by_clocklock, pthread_mutex_clocklock(&mutex, LATE_BY_CLOCK))
ON_RWLOCK(by_rdlock, pthread_rwlock_rdlock(&rwlock))
ON_RWLOCK(by_timedrdlock, pthread_rwlock_timedrdlock(&rwlock, LATE))
ON_RWLOCK(by_clockrdlock, pthread_rwlock_clockrdlock(&rwlock, LATE_BY_CLOCK))
ON_RWLOCK(by_wrlock, pthread_rwlock_wrlock(&rwlock))
ON_RWLOCK(by_timedwrlock, pthread_rwlock_timedwrlock(&rwlock, LATE))
ON_RWLOCK(by_clockwrlock, pthread_rwlock_clockwrlock(&rwlock, LATE_BY_CLOCK))
WAY(by_mtx_lock, mtx_lock(&c11_mutex), thrd_success, mtx_unlock(&c11_mutex))
WAY(by_mtx_timedlock, mtx_timedlock(&c11_mutex, LATE), thrd_success, mtx_unlock(&c11_mutex))
WAY(on_robust, pthread_mutex_lock(&robust), 0, pthread_mutex_unlock(&robust))
WAY(on_inheriting, pthread_mutex_lock(&inheriting), 0, pthread_mutex_unlock(&inheriting))
WAY(in_vain, pthread_mutex_timedlock(&mutex, after(CLOCK_REALTIME, 2000)), ETIMEDOUT, (void)0)

static void make_mutex(pthread_mutex_t *made, int (*set)(pthread_mutexattr_t *, int), int value) {
    pthread_mutexattr_t attributes;
    CHECK(!pthread_mutexattr_init(&attributes) && !set(&attributes, value));
    CHECK(pthread_mutex_init(made, &attributes) == 0);
}

FRAME void uncontended(void) {
    for (int turn = 0; turn < 100000; turn++) {
        CHECK(!pthread_mutex_lock(&mutex) && !pthread_mutex_unlock(&mutex));
        CHECK(!pthread_mutex_lock(&robust) && !pthread_mutex_unlock(&robust));
        CHECK(!pthread_rwlock_rdlock(&rwlock) && !pthread_rwlock_unlock(&rwlock));
    }
    state(__func__, 0);
}

SCENARIO(waits_in_every_way) {
    void *(*const ways[])(void *) = {
        by_lock,          by_timedlock, by_clocklock,   by_rdlock,      by_timedrdlock,
        by_clockrdlock,   by_wrlock,    by_timedwrlock, by_clockwrlock, by_mtx_lock,
        by_mtx_timedlock, on_robust,    on_inheriting};
    enum { WAYS = sizeof ways / sizeof *ways };
    sem_init(&has_started, 0, 0);
    mtx_init(&c11_mutex, mtx_timed);
    make_mutex(&robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    make_mutex(&inheriting, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    uncontended();
    CHECK(!pthread_mutex_lock(&mutex) && !pthread_rwlock_wrlock(&rwlock) && !mtx_lock(&c11_mutex));
    CHECK(!pthread_mutex_lock(&robust) && !pthread_mutex_lock(&inheriting));
    pthread_t threads[WAYS];
    for (int index = 0; index < WAYS; index++) threads[index] = start_thread(ways[index], NULL);
    for (int index = 0; index < WAYS; index++) sem_wait(&has_started);
    run_thread(in_vain, NULL);
    CHECK(!pthread_mutex_unlock(&mutex) && !pthread_rwlock_unlock(&rwlock));
    CHECK(!mtx_unlock(&c11_mutex));
    CHECK(!pthread_mutex_unlock(&robust) && !pthread_mutex_unlock(&inheriting));
    for (int index = 0; index < WAYS; index++) CHECK(pthread_join(threads[index], NULL) == 0);
}

// Each wait is a timeout of half a millisecond, so it needs no processor to wait on.
FRAME void *briefly(void *total_ms) {
    double waited = 0;
    while (waited < 2500) {
        struct timespec *soon = after(CLOCK_MONOTONIC, 0);
        soon->tv_nsec = soon->tv_nsec < 999500000 ? soon->tv_nsec + 500000 : 999999999;
        double start = clock_ms(CLOCK_MONOTONIC);
        CHECK(pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, soon) == ETIMEDOUT);
        waited += clock_ms(CLOCK_MONOTONIC) - start;
    }
    *(double *)total_ms = waited;
    return NULL;
}

SCENARIO(waits_briefly) {
    enum { THREADS = 8 };
    pthread_t threads[THREADS];
    double waited[THREADS], total = 0;
    CHECK(pthread_mutex_lock(&mutex) == 0);
    for (int index = 0; index < THREADS; index++)
        threads[index] = start_thread(briefly, &waited[index]);
    for (int index = 0; index < THREADS; index++) {
        CHECK(pthread_join(threads[index], NULL) == 0);
        total += waited[index];
    }
    state("briefly", total);
}

static void *lock_and_end(void *lock) {
    CHECK(pthread_mutex_lock(lock) == 0);
    return NULL;
}

static void *find_unrecoverable(void *lock) {
    CHECK(pthread_mutex_timedlock(lock, after(CLOCK_REALTIME, 5000)) == ENOTRECOVERABLE);
    return NULL;
}

// Taking a lock is no cancellation point.
static void *wait_while_cancelled(void *has_locked) {
    CHECK(pthread_cancel(pthread_self()) == 0);
    CHECK(pthread_mutex_timedlock(&mutex, after(CLOCK_REALTIME, 20)) == ETIMEDOUT);
    *(int *)has_locked = 1;
    pthread_testcancel();
    return NULL;
}

static void *wait_until_cancelled(void *unused) {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    pthread_mutex_lock(&mutex);
    return unused;
}

SCENARIO(gets_every_error) {
    pthread_mutex_t checked, recursive;
    make_mutex(&checked, pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
    CHECK(pthread_mutex_lock(&checked) == 0);
    CHECK(pthread_mutex_lock(&checked) == EDEADLK);
    CHECK(pthread_mutex_timedlock(&checked, LATE) == EDEADLK);
    make_mutex(&recursive, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
    CHECK(!pthread_mutex_lock(&recursive) && !pthread_mutex_lock(&recursive));
    CHECK(!pthread_mutex_unlock(&recursive) && !pthread_mutex_unlock(&recursive));
    CHECK(pthread_mutex_unlock(&recursive) == EPERM);

    make_mutex(&robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    run_thread(lock_and_end, &robust);
    CHECK(pthread_mutex_lock(&robust) == EOWNERDEAD && pthread_mutex_unlock(&robust) == 0);
    CHECK(pthread_mutex_lock(&robust) == ENOTRECOVERABLE);
    run_thread(find_unrecoverable, &robust);

    struct timespec bad = {0, -1};
    CHECK(pthread_mutex_clocklock(&mutex, CLOCK_BOOTTIME, LATE) == EINVAL);
    CHECK(pthread_rwlock_timedrdlock(&rwlock, &bad) == EINVAL);
    CHECK(pthread_rwlock_clockwrlock(&rwlock, CLOCK_BOOTTIME, LATE) == EINVAL);
    CHECK(pthread_rwlock_wrlock(&rwlock) == 0 && pthread_rwlock_rdlock(&rwlock) == EDEADLK);
    CHECK(pthread_rwlock_wrlock(&rwlock) == EDEADLK);
    CHECK(pthread_mutex_timedlock(&mutex, &bad) == 0);
    CHECK(pthread_mutex_timedlock(&mutex, &bad) == EINVAL);

    int has_locked = 0;
    void *result;
    CHECK(pthread_join(start_thread(wait_while_cancelled, &has_locked), &result) == 0);
    CHECK(result == PTHREAD_CANCELED && has_locked);
    pthread_t waiter = start_thread(wait_until_cancelled, NULL);
    usleep(20000);
    CHECK(!pthread_cancel(waiter) && !pthread_join(waiter, &result) && result == PTHREAD_CANCELED);
}
