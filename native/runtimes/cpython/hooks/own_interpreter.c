#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/hooks/own_interpreter.h"

#include <errno.h>
#include <sys/auxv.h>

#include "runtimes/cpython/build.h"
#include "runtimes/cpython/exports.h"
#include "sampler/pages.h"

typedef struct {
    Modules modules;
    ModuleSearch search;
    View view;
    Build build;
} Workspace;

static struct {
    atomic_bool is_claimed, is_found;
    bool is_known;
    Build build;
    Exports exports;
    Range code, runtime;
    const uintptr_t *interpreters; // the newest and the main one
    PythonFunctions functions;
    uint32_t first_word;         // of `set_allocator`, which shows that it is still there
    atomic_uintptr_t others[64]; // code that was lately found to be something else
} own;

static void find_function(const Exports *exports, const char *name, void *function) {
    uintptr_t address = exports_find(exports, name);
    memcpy(function, &address, sizeof address);
    own.is_known &= address != 0;
}

static uintptr_t first_word_address(void) {
    return (uintptr_t)own.functions.set_allocator / sizeof own.first_word * sizeof own.first_word;
}

static void adopt(View *view, const Module *module, const Build *build, bool is_known) {
    Exports exports = exports_of_module(view, module);
    own.runtime = build->runtime;
    own.interpreters = (const uintptr_t *)(own.runtime.start + build->layout.runtime_interpreters);
    own.is_known = is_known;
    own.build = *build;
    own.exports = exports;
    own.code = (Range){module->code_start, module->code_end};
    find_function(&exports, "Py_IsInitialized", (void *)&own.functions.is_initialized);
    find_function(&exports, "PyMem_GetAllocator", (void *)&own.functions.get_allocator);
    find_function(&exports, "PyMem_SetAllocator", (void *)&own.functions.set_allocator);
    own.is_known &= VIEW_READ(view, first_word_address(), &own.first_word);
    own.is_found = true;
}

static void inspect(Workspace *work, uintptr_t code) {
    Memory memory = own_memory(0);
    view_reset(&work->view, &memory);
    work->modules.program_headers = getauxval(AT_PHDR);
    work->modules.program_header_count = getauxval(AT_PHNUM);
    size_t index = modules_find(&work->modules, &work->view, &work->search, code);
    if (index == NO_MODULE) return;
    const Module *module = &work->modules.entries[index];
    BuildStatus status = build_identify(&work->build, &work->view, &work->modules, module);
    if (status != BUILD_ABSENT && !atomic_exchange(&own.is_claimed, true))
        adopt(&work->view, module, &work->build, status == BUILD_KNOWN);
}

bool own_interpreter_look_at(const void *code) {
    atomic_uintptr_t *other = &own.others[scramble((uintptr_t)code) % LENGTH(own.others)];
    if (own.is_found || *other == (uintptr_t)code) return own_interpreter_has(code);
    int saved_errno = errno;
    Workspace *work = pages_allocate(sizeof *work);
    if (work) inspect(work, (uintptr_t)code);
    pages_free(work, sizeof *work);
    *other = (uintptr_t)code;
    errno = saved_errno;
    return own_interpreter_has(code);
}

bool own_interpreter_has(const void *code) {
    return own.is_found && range_has(own.code, (uintptr_t)code);
}

bool own_interpreter_is_known(void) {
    return own.is_found && own.is_known;
}

// The main interpreter's is part of the runtime. A subinterpreter may have one on the heap.
bool own_interpreter_may_be_gil(const void *mutex) {
    return !own_interpreter_is_known() || range_has(own.runtime, (uintptr_t)mutex) ||
           own.interpreters[0] != own.interpreters[1];
}

const PythonFunctions *own_interpreter_functions(void) {
    Memory memory = own_memory(0);
    bool is_there =
        own_interpreter_is_known() && memory_holds(&memory, first_word_address(), own.first_word);
    return is_there ? &own.functions : NULL;
}

const Build *own_interpreter_build(void) {
    return &own.build;
}

uintptr_t own_interpreter_find(View *view, const char *symbol) {
    Exports exports = own.exports;
    exports.view = view;
    return exports_find(&exports, symbol);
}

#endif
