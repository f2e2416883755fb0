// What to record, as JFRTOOL_OPTIONS and `jfrtool_start` spell it: `name=value` items in any order,
// joined by commas. Of two with one name the later counts, except for events and traces. Not for
// signal handlers.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "sampler/failure.h"

#define OPTIONS_VARIABLE "JFRTOOL_OPTIONS"

enum { MOST_EVENTS = 8, MOST_TRACES = 16 };

// `event=NAME` or `event=NAME=INTERVAL`. After one, `event=` can be left out.
typedef struct {
    char name[128];
    uint64_t interval; // nanoseconds, bytes or a count; zero for the engine's own choice
} EventRequest;

// `trace=PATTERN` or `trace=PATTERN:THRESHOLD`.
typedef struct {
    char pattern[200];
    uint64_t threshold_ns;
} TraceRequest;

typedef struct {
    EventRequest events[MOST_EVENTS];
    size_t event_count;
    TraceRequest traces[MOST_TRACES];
    size_t trace_count;
    uint64_t wants_locals;
    uint64_t interval_ns;
    uint64_t depth;
    uint64_t duration_ns, max_age_ns, max_size; // zero for no limit
    uint64_t follows_children;
    uint64_t signal; // zero for the sampler's own choice
    uint64_t chunk_size;
    // The first process settles these for all the others.
    uint64_t until_ns;        // on CLOCK_MONOTONIC
    uint64_t run;             // see run.h; zero until there is one
    char file[PATH_MAX - 64]; // leaves room for the name of a part
} Options;

// Room for any options as text.
enum { OPTIONS_TEXT_SIZE = 2 * PATH_MAX + 6144 };

// `text` may be null.
bool options_parse(Options *options, const char *text, bool follows_children, Failure *failure);
// For a new run: gives it a number, a deadline and an absolute path.
bool options_settle(Options *options, Failure *failure);
// Of settled options.
void options_format(const Options *options, char text[OPTIONS_TEXT_SIZE]);
