// Makes chosen methods of a class time themselves. It asks nothing of the JVM, and takes any bytes.
#pragma once

#include "runtimes/jvm/tracing/bytes.h"

typedef enum {
    PROBLEM_NATIVE,
    PROBLEM_INTRINSIC,
    PROBLEM_SWITCHES_THREADS,
    PROBLEM_EMPTY_FINALIZER,
    PROBLEM_CHECKS_LINKS,
    PROBLEM_LOADER,
    PROBLEM_EVENT_CLASS,
    PROBLEM_TOO_LARGE,
    PROBLEM_STOPS_COMPILATION,
    PROBLEM_NOT_UNDERSTOOD,
    PROBLEM_REFUSED,
    PROBLEM_NO_VARIABLES,
    PROBLEM_SOME_VARIABLES,
    PROBLEM_COUNT,
} Problem;

// It goes on from the method's name.
const char *problem_text(Problem problem);

// Names are as the class file has them.
typedef struct Rewriter {
    bool has_variables;
    bool (*chooses)(const struct Rewriter *rewriter, Slice owner, Slice method,
                    uint64_t *threshold_ns);
    void (*complains)(const struct Rewriter *rewriter, Slice owner, Slice method, Problem problem);
    // Each method gets its MethodParameters attribute from here, if it has none. For each: its
    // name, its descriptor and the attribute's body, all three after a length of two bytes.
    Slice known_parameters;
} Rewriter;

typedef enum { CLASS_UNCHANGED, CLASS_REWRITTEN, CLASS_UNREADABLE } Rewriting;

Rewriting rewrite_class(const Rewriter *rewriter, Slice file, Output *output);
