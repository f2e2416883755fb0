// Finds a module's dynamic symbols in the target's memory. May run in a signal handler.
#pragma once

#include "unwind/modules.h"

// Addresses in the target; zero for what the module lacks.
typedef struct {
    View *view;
    uintptr_t bias, symbols, names, gnu_hash, sysv_hash;
} Exports;

Exports exports_of_module(View *view, const Module *module);
Exports exports_of_executable(View *view, const Modules *modules);

// Where the module has what it defines under that name; zeros if it does not.
Range exports_find_range(const Exports *exports, const char *name);

static inline uintptr_t exports_find(const Exports *exports, const char *name) {
    return exports_find_range(exports, name).start;
}
