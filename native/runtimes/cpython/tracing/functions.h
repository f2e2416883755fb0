// Which Python functions are traced, and the report of one call. The answer for a function is kept
// in its code object, and goes with that.
#pragma once

#include "runtimes/cpython/tracing/interpreter.h"
#include "tracing/tracing.h"

typedef struct {
    _Atomic uint64_t run;   // for which it was matched
    uint64_t threshold_ns;  // or NOT_TRACED
    atomic_bool is_watched; // in that run, by `sys.monitoring`
    size_t module_length;
    char name[]; // `module.Class.function`
} Function;

// A call that has begun.
typedef struct {
    uint64_t start_ns;
    uint64_t suspended_ns, yield_ns; // the second is zero while it runs
} Timing;

// Once for each interpreter. False if code objects have no slot left.
bool functions_prepare(void);

// Null if it is not traced. Keeps an exception that is being raised.
const Function *function_of(uintptr_t frame);
// The same, but only if it has been asked before.
const Function *known_function(Object *code);

void timing_resume(Timing *timing);

// How a call has ended.
typedef struct {
    uint64_t end_ns;
    uintptr_t exception_type; // or zero
    bool is_abandoned;        // a generator that was dropped
    uintptr_t frame;          // or zero if its variables are gone
    bool is_on_stack;
} Ending;

// Unless it is quicker than its threshold. Calls nothing in the interpreter, and keeps errno.
void function_report(const Function *function, const Timing *timing, const Ending *ending);
