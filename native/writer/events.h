// Events that the writer itself makes. Not for signal handlers.
#pragma once

#include "writer/recording.h"

static inline size_t begin_event(Recording *recording, unsigned type, uint64_t ticks) {
    size_t start = begin_record(&recording->events, type);
    put_varint(&recording->events, ticks);
    return start;
}

// Most of jfrtool's own events end in two strings.
static inline void end_event(Recording *recording, size_t start, const char *text,
                             const char *last) {
    put_string(&recording->events, text);
    put_string(&recording->events, last);
    end_record(&recording->events, start);
}
