// Traced calls: which are wanted, and what a runtime does when one ends. Any thread may call these
// at any time, also when no recording runs. Not for signal handlers.
#pragma once

#include "sampler/options.h"
#include "tracing/variables.h"
#include "unwind/stack.h"
#include "writer/calls.h"

#define NOT_TRACED UINT64_MAX

// Before the runtimes start, and after they stop or in a forked child.
void tracing_start(const Options *options);
void tracing_stop(void);
// For the writer, after the collector has been drained.
void tracing_follow_up(Recording *recording);

// Zero while nothing records. It is the same for all processes of a run, and for no other run.
uint64_t tracing_run(void);
bool tracing_has_patterns(void);
bool tracing_wants_locals(void);

// For a name such as `shop.Cart.checkout`: the lowest threshold among the patterns that match it,
// which then count as matched, or NOT_TRACED.
uint64_t tracing_match(const char *name);
// Whether a method of a class such as `shop.Cart` could match. It counts as no match.
bool tracing_may_match_in(const char *class_name);

typedef struct {
    const char *class_name, *name, *descriptor; // as the runtime's `Namer` gives them
    uint64_t start_ns, end_ns;                  // from `now_ns`
    uint64_t suspended_ns;                      // of that time, as a generator between its turns
    CallOutcome outcome;
    const char *exception; // its class, if it threw
    // As in the JDK, the stack starts at the caller. So this many Java or Python frames are left
    // out at the leaf, with the native ones around them: the traced one, and any helper's.
    unsigned frames_to_skip;
    bool is_native;             // and so its stack is kept whole
    const Variables *variables; // or null
    // Optional. It may change the walked stack, or drop the report by returning false, under the
    // rules for a signal handler.
    bool (*review_stack)(Stack *stack, void *context);
    void *context;
} TracedCall;

// On the call's thread, if it took at least its threshold. Walks the stack, and keeps errno.
void tracing_report(const TracedCall *call);
