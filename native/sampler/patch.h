// Redirects calls of library functions to hooks, and back, in a running process.
//
// Calls that are already bound go through slots in each module's GOT, which are rewritten. Calls
// that are bound later, lazily or in a library that is yet to be loaded, are caught by changing
// the function's address in the symbol table of the module that defines it. So there is no need to
// wrap dlopen, which would change whose search path applies. Not for signal handlers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;
    void (*replacement)(void);
    void *original; // the function pointer that receives the address of the real function
    // If set, the function is hooked only if it comes from a library that has this one too.
    const char *companion;
} Hook;

typedef struct {
    const Hook *hooks;
    size_t count;
} HookList;

// Functions that the process lacks are skipped. False if some memory could not be written.
bool patch_apply(const HookList *lists, size_t count);
// A hook can still be called afterwards, through a pointer that was taken meanwhile.
void patch_revert(void);

// For good, and only in the library that defines `companion`: its calls of `name` go to
// `replacement`.
void patch_one_library(const char *companion, const char *name, void (*replacement)(void));

// These two need an earlier `patch_apply`, and may run in a signal handler.
bool patch_is_from_libc(void (*function)(void));
// libc's own, not a copy in the program. Null if there is none.
void *patch_libc_variable(const char *name);

typedef struct {
    uintptr_t start, end;
} CodeSpan;

// Stores where the code is of each library that defines the function, and returns how many do.
size_t patch_find_libraries(const char *function, CodeSpan *spans, size_t capacity);

uintptr_t sampler_image_start(void);
// As the loader has it.
const char *sampler_image_path(void);
