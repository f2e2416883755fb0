// What a recording lacks, on its way from any thread to the writer: counts by cause, and warnings.
// `count_*` may run in a signal handler. `add_warning` takes no lock, but needs some kilobytes of
// stack.
#pragma once

#include "writer/recording.h"

typedef enum {
    LOSS_PROCESS_START,
    LOSS_UNWATCHED_THREAD,
    LOSS_NO_TIMER,
    LOSS_SIGNAL_BLOCKED,
    LOSS_THREAD_END,
    LOSS_BUFFER_FULL,
    LOSS_STACK_FULL,
    LOSS_WALL,
    LOSS_PERF_EVENT,
    LOSS_COUNT,
} Loss;

void count_loss(Loss cause, uint64_t samples);
void count_failed_walk(WalkState cause, uint64_t samples);
__attribute__((format(printf, 1, 2))) void add_warning(const char *format, ...);

// For the writer: moves everything into the recording, and shows each new warning to `on_warning`.
void shortfalls_drain(Recording *recording, void (*on_warning)(const char *message));
void shortfalls_reset(void);
