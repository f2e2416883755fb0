#include "sampler/platform.h"
#if HAS_SAMPLER

#include "tracing/spans.h"

#pragma GCC visibility push(default)
#include "include/jfrtool.h"
#pragma GCC visibility pop

#include "sampler/kernel.h"
#include "writer/types.h"

bool span_finish(TracedCall *call, const char *name, uint64_t start_ns) {
    *call = (TracedCall){.class_name = "span",
                         .name = name && *name ? name : "[unnamed]",
                         .descriptor = NATIVE_DESCRIPTOR,
                         .start_ns = start_ns,
                         .end_ns = now_ns()};
    uint64_t threshold_ns = tracing_match(call->name);
    return threshold_ns == NOT_TRACED || call->end_ns - start_ns >= threshold_ns;
}

static void report(const char *name, uint64_t start_ns) {
    TracedCall call;
    if (!span_finish(&call, name, start_ns)) return;
    call.is_native = true;
    tracing_report(&call);
}

uint64_t jfrtool_span_clock(void) {
    return tracing_run() ? now_ns() : 0;
}

void jfrtool_span_report(const char *name, uint64_t start_ns) {
    report(name, start_ns);
}

jfrtool_span jfrtool_span_begin(const char *name) {
    return (jfrtool_span){name, tracing_run() ? now_ns() : jfrtool_span_clock()};
}

void jfrtool_span_end(jfrtool_span span) {
    if (span.start) (tracing_run() ? report : jfrtool_span_report)(span.name, span.start);
}

#endif
