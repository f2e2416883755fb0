// Kernel frames for CPU samples, with no signal from kernel mode, where the only one that
// interrupts no system call is SIGTRAP, which kills by default.
//
// A silent perf event notes in a ring where a thread is in the kernel, and from where it entered.
// When a timer's signal finds the thread coming out of the kernel, the sample takes the chains that
// entered at the same instruction and by way of the same callers. Those are from this very call if
// it was long, and otherwise from earlier ones like it.
#pragma once

#include "engines/perf_alarms.h"

// Fills in the source and starts it. False if kernel mode may not be sampled.
bool kernel_chains_start(PerfSource *source);

// Takes `count` CPU samples, between `perf_alarms_enter` and `perf_alarms_leave`. For signal
// handlers.
void kernel_chains_sample(const PerfSource *source, const Delivery *delivery, uint64_t count,
                          uint64_t interval_ns);
