// The interpreter in this process, for the hooks. Everything in this folder works only in-process.
// Not for signal handlers.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "runtimes/cpython/build.h"

// PyMemAllocatorEx
typedef struct {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeroed)(void *context, size_t count, size_t size);
    void *(*reallocate)(void *context, void *block, size_t size);
    void (*release)(void *context, void *block);
} PythonAllocator;

typedef struct {
    int (*is_initialized)(void);
    void (*get_allocator)(int domain, PythonAllocator *allocator);
    void (*set_allocator)(int domain, PythonAllocator *allocator);
} PythonFunctions;

// Whether the code is an interpreter's. The first that is found stays the one. Takes no lock.
bool own_interpreter_look_at(const void *code);
// The same, but quick, since it does not look for one.
bool own_interpreter_has(const void *code);
// Whether the one that was found gets Python frames.
bool own_interpreter_is_known(void);
// For a call from its code, which is the host's code too if it is linked statically.
bool own_interpreter_may_be_gil(const void *mutex);
// Null unless one has been found, is of a known version and is still loaded.
const PythonFunctions *own_interpreter_functions(void);
// These two need that to be true. The second gives zero for a symbol that it does not export.
const Build *own_interpreter_build(void);
uintptr_t own_interpreter_find(View *view, const char *symbol);
