// Whether the sampler can be preloaded into a program that is about to be run.
// May run in a signal handler, and after vfork.
#pragma once

#include <stdbool.h>

typedef enum {
    PROGRAM_LOADABLE, // as far as can be told
    PROGRAM_MISSING,
    PROGRAM_STATIC,
    PROGRAM_PRIVILEGED,
    PROGRAM_OTHER_CPU,
    PROGRAM_OTHER_LIBC,
} ProgramKind;

typedef struct {
    int folder; // what a relative path starts from; the program itself if the path is empty
    const char *path;
    bool is_searched; // in PATH
} Program;

// A script is judged by its interpreter.
ProgramKind program_judge(const Program *program);
