// A process image's files: its recording, and the log that it shares with `jfrtool record`.
//
// The first image creates FILE; each later one FILE.parts/PID-TICKS.jfr. The log is
// FILE.parts/RUN.log. Writers append their warnings to it and hold a shared lock on it. `record`
// deletes it to end the run, and then waits for the lock.
//
// For the writer thread, except where noted. Functions return zero or an errno.
#pragma once

#include "sampler/options.h"

// Opens the log and creates the recording. ECANCELED if the run is over, or if only the first
// image may record and this is another.
int output_open(const Options *options, bool may_be_part);
// The program's thread may call this after fork, or when there is no writer.
void output_close(void);

// The recording's descriptor, reopened or created again if need be; else -1 and errno.
int output_descriptor(void);
bool output_is_part(void);
void output_delete(void);

void output_log(const char *message);
bool output_run_is_over(void);

// Whether a child of the calling process could create a part. May run in a signal handler.
bool output_is_reachable(void);
