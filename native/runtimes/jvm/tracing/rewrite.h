// Makes chosen methods of a class time themselves. It asks nothing of the JVM, and takes any bytes.
#pragma once

#include "runtimes/jvm/tracing/bytes.h"

// Names are as the class file has them.
typedef struct Rewriter {
    bool has_variables;
    bool (*chooses)(const struct Rewriter *rewriter, Slice owner, Slice method,
                    uint64_t *threshold_ns);
    // `problem` goes on from the method's name: "is not traced: ...".
    void (*complains)(const struct Rewriter *rewriter, Slice owner, Slice method,
                      const char *problem);
} Rewriter;

typedef enum { CLASS_UNCHANGED, CLASS_REWRITTEN, CLASS_UNREADABLE } Rewriting;

Rewriting rewrite_class(const Rewriter *rewriter, Slice file, Output *output);
