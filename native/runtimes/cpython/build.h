// One copy of CPython in the target, recognised by what its module exports.
// May run in a signal handler.
#pragma once

#include "runtimes/cpython/layout.h"
#include "unwind/modules.h"

typedef struct {
    uint8_t major, minor;
    const char *variant; // what else keeps it from being known, as a phrase; or empty
    Layout layout;
    Range runtime;       // from 3.11 on, it holds the main thread's state too
    uintptr_t evaluator; // counted from the start of the module
    uintptr_t code_type, dict_type, function_type, string_type;
} Build;

typedef enum { BUILD_ABSENT, BUILD_UNKNOWN, BUILD_KNOWN } BuildStatus;

// Of an unknown build, only the version and the variant are set.
BuildStatus build_identify(Build *build, View *view, const Modules *modules, const Module *module);
