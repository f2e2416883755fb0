// A traced call is one sample and several events, which share its start, duration and thread and
// are always in one chunk. Not for signal handlers.
#pragma once

#include "writer/recording.h"

// `OUTCOME_CLOSED` is for a generator that was not run to its end.
typedef enum { OUTCOME_RETURNED, OUTCOME_THREW, OUTCOME_CLOSED } CallOutcome;

// The sample's values. Its texts are the method's class, name and descriptor, the exception's
// class, and then those of `Variables`.
enum { CALL_DURATION, CALL_SUSPENDED, CALL_OUTCOME, CALL_OMITTED };

void calls_write(Recording *recording, const Sample *sample, const Frame *frames);
void calls_write_pattern(Recording *recording, const char *pattern, uint64_t threshold_ns,
                         bool has_matched);
