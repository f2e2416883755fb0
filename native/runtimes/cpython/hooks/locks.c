// Reports the interpreter's waits to the `lock` engine. Its locks, and so all of `threading`, wait
// on semaphores; its only condition variables are the GIL's. Other callers use these functions to
// wait for work, which is no contention.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <semaphore.h>

#include "engines/waits.h"
#include "runtimes/cpython/cpython.h"
#include "runtimes/cpython/hooks/hooks.h"
#include "runtimes/cpython/hooks/own_interpreter.h"
#include "sampler/hooks.h"

typedef const struct timespec *Deadline;

static const Frame *gil_frame(void) {
    return own_interpreter_is_known() ? &cpython_gil_frame : NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists that bring their own.
#define WAITS(name, counts, leaf, parameters, arguments)                                           \
    static int(*real_##name) parameters;                                                           \
    static int hook_##name parameters {                                                            \
        if (!own_interpreter_has(__builtin_return_address(0)) || !(counts))                        \
            return real_##name arguments;                                                          \
        uint64_t since = waits_now();                                                              \
        int result = real_##name arguments;                                                        \
        waits_report_with_leaf(since, lock, leaf);                                                 \
        return result;                                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)

WAITS(sem_wait, true, NULL, (sem_t * lock), (lock))
WAITS(sem_timedwait, true, NULL, (sem_t * lock, Deadline deadline), (lock, deadline))
WAITS(sem_clockwait, true, NULL, (sem_t * lock, clockid_t clock, Deadline deadline),
      (lock, clock, deadline))
WAITS(pthread_cond_wait, own_interpreter_may_be_gil(lock), gil_frame(),
      (pthread_cond_t * event, pthread_mutex_t *lock), (event, lock))
WAITS(pthread_cond_timedwait, own_interpreter_may_be_gil(lock), gil_frame(),
      (pthread_cond_t * event, pthread_mutex_t *lock, Deadline deadline), (event, lock, deadline))

static const Hook hooks[] = {
    HOOK(sem_wait),          HOOK(sem_timedwait),          HOOK(sem_clockwait),
    HOOK(pthread_cond_wait), HOOK(pthread_cond_timedwait),
};
const HookList python_lock_hooks = {hooks, LENGTH(hooks)};

#endif
