// Walks a sampled thread's stack and queues the result for the writer.
//
// A handler borrows a lane: a walker and a ring that nobody else is using. So handlers never wait,
// and memory follows the number of threads sampled at the same instant, not the number that exist.
// Only `collector_sample` may run in a signal handler.
#pragma once

#include "writer/recording.h"

// Frames in the module that starts at `hidden_module` are left out.
bool collector_open(const Target *target, size_t depth, uintptr_t hidden_module);
// Waits for the handlers that are under way; later ones take no sample.
void collector_close(void);

// Samples the calling thread. Returns true if the writer should come soon to make room.
bool collector_sample(const ucontext_t *context, uint64_t repeats);

void collector_drain(Recording *recording);
