// What `recorder/outside/` calls, each in a process of its own that blocks all signals. They are
// exported, but are no part of the C API. Each returns zero or an errno, and then sets `failure`.
// `start_ticks` is as for `process_open`.
#pragma once

#include <stdint.h>

#include "sampler/failure.h"

#pragma GCC visibility push(default)

// Records one program of a process, as a member of the run that `options` name, until SIGTERM or
// the end of the run. ESRCH means that the program ended first, by exit or exec. CPU time that it
// used after `unseen_from_ns` is counted as lost.
int jfrtool_observe(int pid, uint64_t start_ticks, const char *name, const char *options,
                    uint64_t unseen_from_ns, Failure *failure);

// Writes a recording to `fd` that has one wall sample of each thread. SIGTERM cuts it short.
int jfrtool_snapshot(int pid, uint64_t start_ticks, const char *options, int fd, Failure *failure);

#pragma GCC visibility pop
