// Spans, which a program marks by hand. Not for signal handlers.
#pragma once

#include "tracing/tracing.h"

// Fills in a span that ends now. False if it is not to be reported.
bool span_finish(TracedCall *call, const char *name, uint64_t start_ns);

// These are exported, but are no part of the C API. A program may have loaded a copy of the library
// beside the preloaded one, and a call by these names leads to the copy that was loaded first.
#pragma GCC visibility push(default)
// Zero while nothing records.
__attribute__((weak)) uint64_t jfrtool_span_clock(void);
__attribute__((weak)) void jfrtool_span_report(const char *name, uint64_t start_ns);
#pragma GCC visibility pop
