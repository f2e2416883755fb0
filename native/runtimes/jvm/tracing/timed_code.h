// Writes a method's code again, so that it times itself:
//
//     long start = JfrtoolTracer.begin();      // in a new slot, after all others
//     try {
//         ...
//         finish(add(end(null, start, THRESHOLD), a, ABOUT_A), METHOD);     // before each return
//         return result;
//     } catch (Throwable thrown) {             // last in the table, and not over those lines
//         finish(add(end(thrown, start, THRESHOLD), a, ABOUT_A), METHOD);   // one for each scope
//         throw thrown;
//     }
//
// Exit code has no jumps, so it needs no frames, whatever is on the stack. The method keeps its
// name and its one frame: a wrapper would show in stack traces, and cannot be added to a loaded
// class.
#pragma once

#include "runtimes/jvm/tracing/method_code.h"

typedef enum {
    TIMED,
    TIMED_WITH_SOME_VARIABLES,
    TIMING_TOO_LARGE,
    TIMING_STOPS_COMPILATION,
    TIMING_NOT_UNDERSTOOD,
} Timing;

// Puts the body of a Code attribute, which is worthless unless the method is timed.
Timing timed_code_put(Output *output, const MethodCode *method, uint64_t threshold_ns,
                      bool has_variables);
