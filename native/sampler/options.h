// What to record, as JFRTOOL_OPTIONS spells it: `name=number` items and then `file=PATH`, joined
// by commas. The path comes last so that it may hold commas itself.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OPTIONS_VARIABLE "JFRTOOL_OPTIONS"

enum { MOST_EVENTS = 8 };

// `event=NAME` or `event=NAME=INTERVAL`.
typedef struct {
    char name[128];
    uint64_t interval; // nanoseconds, bytes or a count; zero for the engine's own choice
} EventRequest;

typedef struct {
    EventRequest events[MOST_EVENTS];
    size_t event_count;
    uint64_t interval_ns;
    uint64_t depth;
    uint64_t until_ns; // on CLOCK_MONOTONIC
    uint64_t follows_children;
    uint64_t chunk_size;
    uint64_t run; // names the log of the `jfrtool record` that waits for the file; zero for none
    char file[PATH_MAX - 64]; // leaves room for the name of a part
} Options;

bool options_parse(Options *options, const char *text);
