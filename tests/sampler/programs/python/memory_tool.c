// Wraps Python's object allocator as a memory profiler does, with no context of its own.
#include <stddef.h>

enum { DOMAIN_OBJECT = 2 };

typedef struct {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *others[3];
} Allocator;

void PyMem_GetAllocator(int domain, Allocator *allocator);
void PyMem_SetAllocator(int domain, Allocator *allocator);

static Allocator inner;

static void *allocate(void *context, size_t size) {
    return inner.allocate(context, size);
}

void wrap_allocator(void) {
    PyMem_GetAllocator(DOMAIN_OBJECT, &inner);
    Allocator wrapper = inner;
    wrapper.allocate = allocate;
    PyMem_SetAllocator(DOMAIN_OBJECT, &wrapper);
}
