// Reports waits for mutexes and rwlocks. Each hook first tries the lock, and times the real call
// only if that fails. Whatever the failure was, the real call then gives its own result.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>
#include <gnu/libc-version.h>
#include <threads.h>

#include "engines/waits.h"
#include "sampler/hooks.h"
#include "sampler/kernel.h"
#include "sampler/shortfalls.h"

typedef const struct timespec *Deadline;

typedef enum {
    TRY_ACQUIRED,
    TRY_BUSY,
    TRY_SKIPPED, // the real call is made, and not timed
} Try;

static bool may_try_rwlocks;

static Try outcome(int error) {
    return !error ? TRY_ACQUIRED : error == EBUSY ? TRY_BUSY : TRY_SKIPPED;
}

// Trying a robust mutex is not without effect: glibc leaves an unrecoverable one locked.
static Try try_mutex(pthread_mutex_t *mutex) {
    enum { ROBUST = 16 };
    if (!(__atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED) & ROBUST))
        return outcome(pthread_mutex_trylock(mutex));
    bool has_owner = __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) & FUTEX_TID_MASK;
    return has_owner ? TRY_BUSY : TRY_SKIPPED;
}

static Try try_c11(mtx_t *mutex) {
    return try_mutex((pthread_mutex_t *)mutex);
}

static Try try_read(pthread_rwlock_t *rwlock) {
    return may_try_rwlocks ? outcome(pthread_rwlock_tryrdlock(rwlock)) : TRY_SKIPPED;
}

static Try try_write(pthread_rwlock_t *rwlock) {
    return may_try_rwlocks ? outcome(pthread_rwlock_trywrlock(rwlock)) : TRY_SKIPPED;
}

// Some calls refuse a bad clock or time even if the lock is free.
static bool is_valid(clockid_t clock, Deadline deadline) {
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && deadline &&
           (uint64_t)deadline->tv_nsec < NS_PER_SECOND;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types, and lists that bring their own.
#define WAITS(name, try, may_try, parameters, arguments)                                           \
    static int(*real_##name) parameters;                                                           \
    static int hook_##name parameters {                                                            \
        Try tried = waits_are_sampled() && may_try ? try(lock) : TRY_SKIPPED;                      \
        if (tried == TRY_ACQUIRED) return 0;                                                       \
        if (tried == TRY_SKIPPED) return real_##name arguments;                                    \
        uint64_t since = waits_now();                                                              \
        int result = real_##name arguments;                                                        \
        waits_report(since, lock);                                                                 \
        return result;                                                                             \
    }

#define WAITS_FOR_EVER(name, Lock, try) WAITS(name, try, true, (Lock * lock), (lock))
#define WAITS_UNTIL(name, Lock, try)                                                               \
    WAITS(name, try, is_valid(CLOCK_REALTIME, deadline), (Lock * lock, Deadline deadline),         \
          (lock, deadline))
#define WAITS_BY_CLOCK(name, Lock, try)                                                            \
    WAITS(name, try, is_valid(clock, deadline), (Lock * lock, clockid_t clock, Deadline deadline), \
          (lock, clock, deadline))
// NOLINTEND(bugprone-macro-parentheses)

WAITS_FOR_EVER(pthread_mutex_lock, pthread_mutex_t, try_mutex)
WAITS_UNTIL(pthread_mutex_timedlock, pthread_mutex_t, try_mutex)
WAITS_BY_CLOCK(pthread_mutex_clocklock, pthread_mutex_t, try_mutex)
WAITS_FOR_EVER(pthread_rwlock_rdlock, pthread_rwlock_t, try_read)
WAITS_UNTIL(pthread_rwlock_timedrdlock, pthread_rwlock_t, try_read)
WAITS_BY_CLOCK(pthread_rwlock_clockrdlock, pthread_rwlock_t, try_read)
WAITS_FOR_EVER(pthread_rwlock_wrlock, pthread_rwlock_t, try_write)
WAITS_UNTIL(pthread_rwlock_timedwrlock, pthread_rwlock_t, try_write)
WAITS_BY_CLOCK(pthread_rwlock_clockwrlock, pthread_rwlock_t, try_write)
WAITS_FOR_EVER(mtx_lock, mtx_t, try_c11)
WAITS_UNTIL(mtx_timedlock, mtx_t, try_c11)

static const Hook hooks[] = {
    HOOK(pthread_mutex_lock),
    HOOK(pthread_mutex_timedlock),
    HOOK(pthread_mutex_clocklock),
    HOOK(pthread_rwlock_rdlock),
    HOOK(pthread_rwlock_timedrdlock),
    HOOK(pthread_rwlock_clockrdlock),
    HOOK(pthread_rwlock_wrlock),
    HOOK(pthread_rwlock_timedwrlock),
    HOOK(pthread_rwlock_clockwrlock),
    HOOK(mtx_lock),
    HOOK(mtx_timedlock),
};
const HookList wait_hooks = {hooks, LENGTH(hooks)};

// In these versions, trying a rwlock can leave other threads waiting for ever (glibc bug 23844).
void wait_hooks_prepare(void) {
    const char *version = gnu_get_libc_version();
    may_try_rwlocks = strverscmp(version, "2.25") < 0 || strverscmp(version, "2.30") >= 0;
    if (!may_try_rwlocks)
        add_warning("waits for rwlocks are not recorded: that is not safe with glibc %s", version);
}

#endif
