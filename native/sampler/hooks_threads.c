// Arms each new thread before its first instruction.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <threads.h>

#include "sampler/hooks.h"
#include "sampler/session.h"
#include "sampler/signals.h"
#include "sampler/spare_stack.h"
#include "sampler/threads.h"

__typeof__(pthread_create) *real_pthread_create = pthread_create;
DECLARE_HOOK(thrd_create);

typedef void *(*PosixStart)(void *);

static Thread *reserve(void (*function)(void), void *argument) {
    if (!session_is_here()) return NULL;
    return threads_reserve(&(Launch){function, argument, signals_hidden_blocks()});
}

static Launch enter(Thread *thread) {
    spare_stack_provide();
    Launch launch = threads_enter(thread);
    signals_hide_blocks(launch.hidden_blocks);
    return launch;
}

static void *start_posix_thread(void *thread) {
    Launch launch = enter(thread);
    return ((PosixStart)launch.function)(launch.argument);
}

static int start_c11_thread(void *thread) {
    Launch launch = enter(thread);
    return ((thrd_start_t)launch.function)(launch.argument);
}

// A stack that was cut to size has no room for a signal frame.
static const pthread_attr_t *with_headroom(const pthread_attr_t *given, pthread_attr_t *copy) {
    enum { SMALL_STACK = 256 << 10, HEADROOM = 16 << 10 };
    void *address;
    size_t size;
    if (!given || pthread_attr_getstacksize(given, &size) != 0 || size >= SMALL_STACK) return given;
    // glibc reports a stack that is yet to be allocated as one that ends at zero.
    size_t own_size;
    if (pthread_attr_getstack(given, &address, &own_size) == 0 && address &&
        (uintptr_t)address + own_size)
        return given;
    *copy = *given; // shares what the original points to, so it is never destroyed
    return pthread_attr_setstacksize(copy, size + HEADROOM) == 0 ? copy : given;
}

static int hook_pthread_create(pthread_t *id, const pthread_attr_t *attributes, PosixStart start,
                               void *argument) {
    Thread *thread = reserve((void (*)(void))start, argument);
    if (!thread) return real_pthread_create(id, attributes, start, argument);
    pthread_attr_t copy;
    int error =
        real_pthread_create(id, with_headroom(attributes, &copy), start_posix_thread, thread);
    if (error) threads_cancel(thread);
    return error;
}

static int hook_thrd_create(thrd_t *id, thrd_start_t start, void *argument) {
    Thread *thread = reserve((void (*)(void))start, argument);
    if (!thread) return real_thrd_create(id, start, argument);
    int result = real_thrd_create(id, start_c11_thread, thread);
    if (result != thrd_success) threads_cancel(thread);
    return result;
}

static const Hook hooks[] = {HOOK(pthread_create), HOOK(thrd_create)};
const HookList thread_hooks = {hooks, LENGTH(hooks)};

#endif
