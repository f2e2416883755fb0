#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/hooks/hooks.h"

#include <errno.h>

#include "engines/allocations.h"
#include "runtimes/cpython/hooks/allocators.h"
#include "runtimes/cpython/hooks/own_interpreter.h"
#include "runtimes/cpython/tracing/tracer.h"
#include "sampler/hooks.h"
#include "sampler/kernel.h"
#include "sampler/writer_thread.h"

extern const char *Py_GetVersion(void) __attribute__((weak));

DECLARE_HOOK(pthread_cond_init);

static atomic_bool wants_allocations, wants_interpreter, is_restarting;

// The interpreter calls this for its GIL: after it has chosen its allocators, and before it runs
// any code. That also finds one that is loaded later.
static int hook_pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *attributes) {
    int saved_errno = errno;
    if (own_interpreter_look_at(__builtin_return_address(0))) {
        if (wants_allocations && allocations_are_sampled()) python_allocators_wrap();
        python_tracer_on_new_gil();
    }
    errno = saved_errno;
    return real_pthread_cond_init(condition, attributes);
}

static bool asks_for(const Options *options, const char *event) {
    for (size_t index = 0; index < options->event_count; index++)
        if (strcmp(options->events[index].name, event) == 0) return true;
    return false;
}

size_t python_hook_lists(const Options *options, HookList lists[MOST_PYTHON_HOOK_LISTS]) {
    static const Hook start_hooks[] = {HOOK(pthread_cond_init)};
    bool wants_locks = asks_for(options, "lock");
    wants_allocations = asks_for(options, "alloc");
    wants_interpreter = wants_locks || wants_allocations || options->trace_count;
    is_restarting = false;
    size_t count = 0;
    lists[count++] = python_fork_hooks;
    if (wants_interpreter) lists[count++] = (HookList){start_hooks, LENGTH(start_hooks)};
    if (wants_locks) lists[count++] = python_lock_hooks;
    return count;
}

// A forked child has all that it needs, and the interpreter's locks may be held for now.
void python_hooks_start(void) {
    if (atomic_exchange(&is_restarting, false) || !wants_interpreter) return;
    if (Py_GetVersion) own_interpreter_look_at((const void *)Py_GetVersion);
    const PythonFunctions *python = own_interpreter_functions();
    if (python && wants_allocations && allocations_are_sampled() && python->is_initialized())
        python_allocators_wrap();
    if (python && python->is_initialized()) python_tracer_ask();
}

// The writer cannot know that the interpreter is not shutting down, so it leaves the wrappers idle.
void python_hooks_stop(void) {
    if (!wants_allocations || is_restarting || current_tid() == writer_thread_id()) return;
    const PythonFunctions *python = own_interpreter_functions();
    if (python && python->is_initialized()) python_allocators_unwrap();
}

void python_hooks_forget(void) {
    is_restarting = true;
}

#endif
