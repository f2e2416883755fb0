#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/collector.h"

#include <sched.h>
#include <sys/prctl.h>

#include "sampler/kernel.h"
#include "sampler/pages.h"
#include "sampler/ring.h"
#include "sampler/shortfalls.h"

// A stalled writer must not make handlers allocate lane after lane.
enum { MOST_LANES = 256, MOST_FULL_LANES = 8, SMALLEST_RING = 256 << 10 };

typedef struct {
    Sample sample;
    Frame frames[];
} Trace;

// The trace and the ring's bytes follow it in memory.
typedef struct {
    Ring ring;
    Trace *trace;
    Walker walker;
} Lane;

static struct {
    Target target;
    uintptr_t hidden_module;
    size_t depth, trace_size, ring_size;
    Trace *drained;
    struct {
        atomic_bool is_free;
        Lane *_Atomic lane;
    } slots[MOST_LANES];
} collector;

static size_t lane_size(void) {
    return sizeof(Lane) + collector.trace_size + collector.ring_size;
}

bool collector_open(const Target *target, size_t depth, uintptr_t hidden_module) {
    collector.target = *target;
    collector.hidden_module = hidden_module;
    collector.depth = depth;
    collector.trace_size = sizeof(Trace) + depth * sizeof(Frame);
    collector.ring_size = SMALLEST_RING + 8 * collector.trace_size;
    collector.drained = pages_allocate(collector.trace_size);
    for (size_t index = 0; index < MOST_LANES; index++) {
        collector.slots[index].lane = NULL;
        collector.slots[index].is_free = true;
    }
    return collector.drained;
}

void collector_close(void) {
    for (size_t index = 0; index < MOST_LANES; index++) {
        while (!atomic_exchange(&collector.slots[index].is_free, false)) sched_yield();
        pages_free(collector.slots[index].lane, lane_size());
    }
    pages_free(collector.drained, collector.trace_size);
}

static Lane *create_lane(void) {
    Lane *lane = pages_allocate(lane_size());
    if (!lane) return NULL;
    lane->trace = (Trace *)(lane + 1);
    lane->ring.data = (uint8_t *)lane->trace + collector.trace_size;
    lane->ring.capacity = collector.ring_size;
    return lane;
}

static bool is_hidden(const Frame *frame) {
    return frame->module != NO_MODULE &&
           collector.target.modules->entries[frame->module].start == collector.hidden_module;
}

static WalkState walk(Walker *walker, const ucontext_t *context, Trace *trace) {
    cpu_registers_from_context(&walker->registers, context);
    walker_start(walker, &collector.target);
    uint32_t *count = &trace->sample.frame_count;
    // Hidden frames take no room, so a loop of them needs a limit of its own.
    size_t steps_left = 2 * collector.depth + 64;
    for (Frame frame; walker_next(walker, &frame);) {
        if (!steps_left--) return WALK_TOO_DEEP;
        if (is_hidden(&frame)) continue;
        if (*count == collector.depth) return WALK_TOO_DEEP;
        trace->frames[(*count)++] = frame;
    }
    return walker->state;
}

static void take_sample(Lane *lane, const ucontext_t *context, uint64_t repeats) {
    Sample *sample = &lane->trace->sample;
    *sample = (Sample){.ticks = now_ns(), .repeats = repeats, .tid = current_tid()};
    syscall(SYS_prctl, (long)PR_GET_NAME, sample->thread_name);
    WalkState end = walk(&lane->walker, context, lane->trace);
    sample->is_truncated = end != WALK_REACHED_ROOT;
    if (sample->is_truncated) count_failed_walk(end, repeats);
    // Some readers drop a sample that has no frames.
    if (!sample->frame_count) lane->trace->frames[sample->frame_count++] = (Frame){NO_MODULE, 0, 0};
    ring_push(&lane->ring, lane->trace, sizeof(Trace) + sample->frame_count * sizeof(Frame));
}

bool collector_sample(const ucontext_t *context, uint64_t repeats) {
    for (size_t index = 0, full = 0; index < MOST_LANES && full < MOST_FULL_LANES; index++) {
        if (!atomic_exchange(&collector.slots[index].is_free, false)) continue;
        Lane *lane = collector.slots[index].lane;
        if (!lane) collector.slots[index].lane = lane = create_lane();
        size_t used = lane ? ring_used(&lane->ring) : collector.ring_size;
        bool has_room = lane && used + collector.trace_size <= collector.ring_size;
        if (has_room) take_sample(lane, context, repeats);
        collector.slots[index].is_free = true;
        if (has_room) return full || used > collector.ring_size / 2;
        full++;
    }
    count_loss(LOSS_BUFFER_FULL, repeats);
    return true;
}

void collector_drain(Recording *recording) {
    Trace *trace = collector.drained;
    for (size_t index = 0; index < MOST_LANES; index++) {
        Lane *lane = collector.slots[index].lane;
        if (!lane) continue;
        for (uint64_t end = lane->ring.written; lane->ring.read < end;) {
            ring_pop(&lane->ring, trace, sizeof *trace);
            ring_pop(&lane->ring, trace->frames, trace->sample.frame_count * sizeof(Frame));
            recording_add_sample(recording, &trace->sample, trace->frames);
        }
    }
}

#endif
