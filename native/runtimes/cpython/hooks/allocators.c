// The wrappers keep the context of what they wrap, so a thread that allocates while they are put in
// place gets a working mixture. The raw allocator is malloc, which the engine hooks itself.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/hooks/allocators.h"

#include <string.h>

#include "engines/allocations.h"
#include "runtimes/cpython/hooks/own_interpreter.h"

enum { DOMAIN_MEMORY = 1, DOMAIN_OBJECT = 2 };

static struct {
    PythonAllocator inner;
    bool is_wrapped;
} domains[DOMAIN_OBJECT + 1];

static atomic_bool is_changing;

static void *report(void *block, size_t size) {
    allocations_unmute();
    allocations_add(block, size);
    return block;
}

#define WRAPPER(name, domain)                                                                      \
    static void *name##_allocate(void *context, size_t size) {                                     \
        allocations_mute();                                                                        \
        return report(domains[domain].inner.allocate(context, size), size);                        \
    }                                                                                              \
    static void *name##_allocate_zeroed(void *context, size_t count, size_t size) {                \
        allocations_mute();                                                                        \
        return report(domains[domain].inner.allocate_zeroed(context, count, size), count * size);  \
    }                                                                                              \
    static void *name##_reallocate(void *context, void *old, size_t size) {                        \
        uint64_t moment = allocations_moment();                                                    \
        allocations_mute();                                                                        \
        void *block = domains[domain].inner.reallocate(context, old, size);                        \
        allocations_unmute();                                                                      \
        allocations_replace(old, block, size, moment);                                             \
        return block;                                                                              \
    }                                                                                              \
    static void name##_release(void *context, void *block) {                                       \
        allocations_remove(block);                                                                 \
        domains[domain].inner.release(context, block);                                             \
    }                                                                                              \
    static const PythonAllocator name##_wrapper = {NULL, name##_allocate, name##_allocate_zeroed,  \
                                                   name##_reallocate, name##_release};

WRAPPER(memory, DOMAIN_MEMORY)
WRAPPER(object, DOMAIN_OBJECT)

// Another tool may have wrapped the wrapper since, and then wrapping the tool would make a loop.
// The interpreter's own wrappers have a context, and its allocators have none.
static bool has_dropped_wrapper(const PythonAllocator *current, int domain) {
    return memcmp(current, &domains[domain].inner, sizeof *current) == 0 ||
           (!current->context && own_interpreter_has((const void *)current->allocate));
}

static void wrap(const PythonFunctions *python, int domain, PythonAllocator wrapper) {
    PythonAllocator current;
    python->get_allocator(domain, &current);
    if (domains[domain].is_wrapped && !has_dropped_wrapper(&current, domain)) return;
    domains[domain].inner = current;
    domains[domain].is_wrapped = true;
    wrapper.context = current.context;
    atomic_thread_fence(memory_order_release);
    python->set_allocator(domain, &wrapper);
}

static void unwrap(const PythonFunctions *python, int domain, PythonAllocator wrapper) {
    PythonAllocator current;
    if (!domains[domain].is_wrapped) return;
    python->get_allocator(domain, &current);
    if (current.allocate != wrapper.allocate) return;
    python->set_allocator(domain, &domains[domain].inner);
    domains[domain].is_wrapped = false;
}

static void change(void (*how)(const PythonFunctions *, int, PythonAllocator)) {
    const PythonFunctions *python = own_interpreter_functions();
    if (!python || atomic_exchange(&is_changing, true)) return;
    how(python, DOMAIN_MEMORY, memory_wrapper);
    how(python, DOMAIN_OBJECT, object_wrapper);
    is_changing = false;
}

void python_allocators_wrap(void) {
    change(wrap);
}

void python_allocators_unwrap(void) {
    change(unwrap);
}

#endif
