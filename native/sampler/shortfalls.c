#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/shortfalls.h"

#include <stdarg.h>
#include <stdio.h>

static const char *const loss_names[LOSS_COUNT] = {
    [LOSS_PROCESS_START] = "process starting",
    [LOSS_UNWATCHED_THREAD] = "thread not watched",
    [LOSS_NO_TIMER] = "no timer available",
    [LOSS_SIGNAL_BLOCKED] = "signal blocked",
    [LOSS_THREAD_END] = "thread ended first",
    [LOSS_BUFFER_FULL] = "buffer full",
    [LOSS_STACK_FULL] = "stack full",
    [LOSS_WALL] = "wall: thread not caught in time",
    [LOSS_PERF_EVENT] = "perf event: thread not caught in time",
};

static const char *const walk_names[WALK_STATE_COUNT] = {
    [WALK_TOO_DEEP] = "too deep",
    [WALK_INTERPRETER_BUSY] = "Python between frames",
    [WALK_DEOPTIMIZING] = "deoptimizing",
    [WALK_BAD_JAVA_FRAME] = "bad Java frame",
    [WALK_UNKNOWN_CODE] = "code in no module",
    [WALK_NO_UNWIND_INFO] = "no unwind information",
    [WALK_BAD_UNWIND_INFO] = "bad unwind information",
    [WALK_BAD_STACK] = "unreadable stack",
};

enum { SLOT_FREE, SLOT_FILLING, SLOT_FULL };

static struct {
    _Atomic uint64_t losses[LOSS_COUNT], failed_walks[WALK_STATE_COUNT];
    struct {
        atomic_int state;
        char message[320];
    } warnings[16];
    atomic_bool has_dropped_warnings;
    // A build can run the same static program a thousand times; once is worth saying.
    _Atomic uint64_t said[64];
} pending;

void count_loss(Loss cause, uint64_t samples) {
    pending.losses[cause] += samples;
}

void count_failed_walk(WalkState cause, uint64_t samples) {
    pending.failed_walks[cause] += samples;
}

static bool is_repeat(const char *message) {
    uint64_t hash = digest_bytes((Digest){0}, message, strlen(message)).low;
    return atomic_exchange(&pending.said[hash % LENGTH(pending.said)], hash) == hash;
}

void add_warning(const char *format, ...) {
    for (size_t index = 0; index < LENGTH(pending.warnings); index++) {
        char *message = pending.warnings[index].message;
        atomic_int *state = &pending.warnings[index].state;
        if (!atomic_compare_exchange_strong(state, &(int){SLOT_FREE}, SLOT_FILLING)) continue;
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof pending.warnings[index].message, format, arguments);
        va_end(arguments);
        *state = is_repeat(message) ? SLOT_FREE : SLOT_FULL;
        return;
    }
    pending.has_dropped_warnings = true;
}

static void drain_counts(Recording *recording, unsigned type, _Atomic uint64_t *counts,
                         const char *const *names, size_t length) {
    for (size_t cause = 0; cause < length; cause++) {
        uint64_t count = atomic_exchange(&counts[cause], 0);
        if (count) recording_add_tally(recording, type, names[cause], count);
    }
}

void shortfalls_drain(Recording *recording, void (*on_warning)(const char *message)) {
    drain_counts(recording, TYPE_LOST_SAMPLES, pending.losses, loss_names, LOSS_COUNT);
    drain_counts(recording, TYPE_FAILED_WALKS, pending.failed_walks, walk_names, WALK_STATE_COUNT);
    for (size_t index = 0; index < LENGTH(pending.warnings); index++) {
        if (pending.warnings[index].state != SLOT_FULL) continue;
        recording_add_warning(recording, pending.warnings[index].message);
        on_warning(pending.warnings[index].message);
        pending.warnings[index].state = SLOT_FREE;
        if (atomic_exchange(&pending.has_dropped_warnings, false))
            add_warning("there were more warnings than could be kept");
    }
}

void shortfalls_reset(void) {
    memset(&pending, 0, sizeof pending);
}

#endif
