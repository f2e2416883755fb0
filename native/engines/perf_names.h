// Perf events by the names that `-e` takes. Not for signal handlers.
#pragma once

#include "engines/perf_event.h"

// Whether it has the form of one, be it available or not.
bool perf_is_name(const char *name);
// Those that need no further detail, in turn; null after the last.
const char *perf_listed_name(size_t index);

// Zero if there is no such symbol.
typedef uintptr_t FindSymbol(const char *name, bool *is_code, size_t *size);

// Sets the event and its usual period. Returns null, or else what is wrong.
const char *perf_parse_name(const char *name, FindSymbol *find_symbol, PerfAttributes *attributes);

// Whether it never happens in user mode.
bool perf_needs_kernel(const PerfAttributes *attributes);
