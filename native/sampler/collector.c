#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/collector.h"

#include <sched.h>

#include "runtimes/cpython/cpython.h"
#include "sampler/kernel.h"
#include "sampler/output.h"
#include "sampler/pages.h"
#include "sampler/ring.h"
#include "sampler/shortfalls.h"
#include "writer/kernel_symbols.h"

// A stalled writer must not make handlers allocate lane after lane.
enum { MOST_LANES = 256, MOST_FULL_LANES = 8, SMALLEST_RING = 256 << 10, MOST_TEXT = 8 << 10 };

// The texts follow the last frame.
typedef struct {
    Sample sample;
    Frame frames[];
} Trace;

// The trace and the ring's bytes follow it in memory.
typedef struct {
    Stack stack;
    Ring ring;
    size_t slot;
    bool is_filling;
    WalkState end;
} Lane;

static struct {
    Target target;
    Runtime *_Atomic runtime;
    Runtime
        *cpython; // the runtime until another is named, since it finds the interpreter by itself
    uintptr_t hidden_module;
    void (*on_filling)(void);
    size_t depth, trace_size, ring_size;
    Trace *drained;
    KernelSymbols kernel;
    enum { KERNEL_UNREAD, KERNEL_HIDDEN, KERNEL_NAMED } kernel_state;
    uint64_t opened_ns;
    atomic_bool is_open, is_paused;
    struct {
        atomic_bool is_free;
        Lane *_Atomic lane;
    } slots[MOST_LANES];
} collector;

static size_t lane_size(void) {
    return sizeof(Lane) + collector.trace_size + collector.ring_size;
}

static Trace *trace_of(Lane *lane) {
    return (Trace *)(lane + 1);
}

static size_t payload_size(const Sample *sample) {
    return sample->frame_count * sizeof(Frame) + sample->text_size;
}

bool collector_open(const Target *target, size_t depth, uintptr_t hidden_module,
                    void (*on_filling)(void)) {
    collector.target = *target;
    collector.is_paused = false;
    collector.runtime = collector.cpython = cpython_create();
    collector.hidden_module = hidden_module;
    collector.on_filling = on_filling;
    collector.depth = depth;
    kernel_symbols_start(&collector.kernel);
    collector.kernel_state = KERNEL_UNREAD;
    collector.opened_ns = now_ns();
    collector.trace_size = sizeof(Trace) + depth * sizeof(Frame) + MOST_TEXT;
    collector.ring_size = SMALLEST_RING + 8 * collector.trace_size;
    collector.drained = pages_allocate(collector.trace_size);
    for (size_t index = 0; index < MOST_LANES; index++) {
        collector.slots[index].lane = NULL;
        collector.slots[index].is_free = true;
    }
    collector.is_open = collector.drained;
    return collector.drained;
}

void collector_close(void) {
    collector.is_open = false;
    for (size_t index = 0; index < MOST_LANES; index++) {
        while (!atomic_exchange(&collector.slots[index].is_free, false)) sched_yield();
        pages_free(collector.slots[index].lane, lane_size());
    }
    pages_free(collector.drained, collector.trace_size);
    kernel_symbols_free(&collector.kernel);
    cpython_destroy(collector.cpython);
}

void collector_use_runtime(Runtime *runtime) {
    collector.runtime = runtime;
}

void collector_pause(bool is_paused) {
    collector.is_paused = is_paused;
}

bool collector_is_paused(void) {
    return collector.is_paused;
}

static Lane *create_lane(size_t slot) {
    Lane *lane = pages_allocate(lane_size());
    if (!lane) return NULL;
    lane->slot = slot;
    lane->stack.target = &collector.target;
    lane->stack.hidden_module = collector.hidden_module;
    lane->stack.frames = trace_of(lane)->frames;
    lane->stack.capacity = (uint32_t)collector.depth;
    lane->ring.data = (uint8_t *)trace_of(lane) + collector.trace_size;
    lane->ring.capacity = collector.ring_size;
    return lane;
}

static Lane *borrow_lane(void) {
    for (size_t index = 0, full = 0; index < MOST_LANES && full < MOST_FULL_LANES; index++) {
        if (!atomic_exchange(&collector.slots[index].is_free, false)) continue;
        Lane *lane = collector.slots[index].lane;
        if (!lane) collector.slots[index].lane = lane = create_lane(index);
        size_t used = lane ? ring_used(&lane->ring) : collector.ring_size;
        if (lane && used + collector.trace_size <= collector.ring_size) {
            lane->is_filling = full || used > collector.ring_size / 2;
            return lane;
        }
        collector.slots[index].is_free = true;
        full++;
    }
    return NULL;
}

bool capture_begin(Capture *capture, const Sample *event) {
    if (!collector.is_open || collector.is_paused) return false;
    uint64_t repeats = event->repeats ? event->repeats : 1;
    Lane *lane = borrow_lane();
    if (!lane) {
        count_loss(LOSS_BUFFER_FULL, repeats);
        collector.on_filling();
        return false;
    }
    Sample *sample = &trace_of(lane)->sample;
    *capture = (Capture){sample, &lane->stack};
    *sample = *event;
    sample->repeats = repeats;
    if (!sample->ticks) sample->ticks = now_ns();
    if (!sample->tid) {
        sample->tid = current_tid();
        read_own_name(sample->thread_name);
    }
    lane->stack.count = 0;
    lane->end = WALK_REACHED_ROOT;
    return true;
}

WalkState capture_walk(const Capture *capture, const WalkedThread *thread) {
    Stack *stack = capture->stack;
    if (thread->context) cpu_registers_from_context(&stack->walker.registers, thread->context);
    stack_start(stack, thread);
    Runtime *runtime = collector.runtime;
    WalkState end = runtime ? runtime->walk(runtime, stack) : stack_add_native(stack);
    // Some readers drop a sample that has no frames.
    if (!stack->count) stack_add(stack, (Frame){.module = NO_MODULE});
    ((Lane *)stack)->end = end;
    capture->sample->is_truncated = end != WALK_REACHED_ROOT;
    capture->sample->frame_count = stack->count;
    capture->sample->thread_handle = stack->thread_handle;
    return end;
}

void capture_add_text(const Capture *capture, const char *text, size_t size) {
    Sample *sample = capture->sample;
    size_t room = MOST_TEXT - sample->text_size;
    if (!room) return;
    char *place = (char *)capture->stack->frames + payload_size(sample);
    size = strnlen(text, size < room ? size : room - 1);
    memcpy(place, text, size);
    place[size] = 0;
    sample->text_size += (uint32_t)size + 1;
}

void capture_abandon(const Capture *capture) {
    collector.slots[((Lane *)capture->stack)->slot].is_free = true;
}

void capture_submit(const Capture *capture) {
    Lane *lane = (Lane *)capture->stack;
    const Sample *sample = capture->sample;
    if (lane->end != WALK_REACHED_ROOT) count_failed_walk(lane->end, sample->repeats);
    ring_push(&lane->ring, sample, sizeof(Trace) + payload_size(sample));
    if (lane->is_filling) collector.on_filling();
    capture_abandon(capture);
}

// Not inlined, so that handlers do not pay for its stack.
__attribute__((noinline)) static void walk_from_here(const Capture *capture) {
    ucontext_t context;
    getcontext(&context);
    capture_walk(capture, &(WalkedThread){capture->sample->tid, &context, false});
}

void collector_sample(const Sample *event, const ucontext_t *context) {
    Capture capture;
    if (!capture_begin(&capture, event)) return;
    if (context)
        capture_walk(&capture, &(WalkedThread){capture.sample->tid, context, true});
    else
        walk_from_here(&capture);
    capture_submit(&capture);
}

static void introduce_runtime(Recording *recording) {
    Runtime *runtime = collector.runtime;
    if (runtime && runtime->name)
        recording_use_runtime(recording, runtime->name, runtime->origin, &runtime->namer);
}

void collector_add_kept(Recording *recording, const Sample *sample, const Frame *frames) {
    Capture capture;
    if (recording) {
        introduce_runtime(recording);
        recording_add_sample(recording, sample, frames);
    } else if (capture_begin(&capture, sample)) {
        memcpy(capture.stack->frames, frames, sample->frame_count * sizeof *frames);
        capture_submit(&capture);
    }
}

// Reading the table would slow the end of each of a build's many short processes.
static bool can_name_kernel_frames(void) {
    if (collector.kernel_state == KERNEL_UNREAD &&
        (!output_is_part() || now_ns() - collector.opened_ns > 200 * NS_PER_MS)) {
        collector.kernel_state =
            kernel_symbols_load(&collector.kernel) ? KERNEL_NAMED : KERNEL_HIDDEN;
        if (collector.kernel_state == KERNEL_HIDDEN)
            add_warning("kernel frames have no names: /proc/kallsyms hides them; run `sudo sysctl "
                        "kernel.kptr_restrict=0`");
    }
    return collector.kernel_state == KERNEL_NAMED;
}

// Returns the frames to write, in which one stands for all the kernel's if they have no names.
static const Frame *prepare_kernel_frames(Recording *recording, Trace *trace) {
    Frame *first = trace->frames;
    if (!trace->sample.frame_count || first->origin != ORIGIN_KERNEL) return first;
    recording->namers[ORIGIN_KERNEL] = &collector.kernel.namer;
    if (can_name_kernel_frames()) return first;
    for (; trace->sample.frame_count > 1 && first[1].origin == ORIGIN_KERNEL; first++)
        trace->sample.frame_count--;
    first->function = 0;
    return first;
}

void collector_drain(Recording *recording) {
    introduce_runtime(recording);
    cpython_report(collector.cpython, add_warning);
    Trace *trace = collector.drained;
    for (size_t index = 0; index < MOST_LANES; index++) {
        Lane *lane = collector.slots[index].lane;
        if (!lane) continue;
        for (uint64_t end = lane->ring.written; lane->ring.read < end;) {
            ring_pop(&lane->ring, trace, sizeof *trace);
            ring_pop(&lane->ring, trace->frames, payload_size(&trace->sample));
            introduce_runtime(recording); // which this very sample may have discovered
            const Frame *frames = prepare_kernel_frames(recording, trace);
            recording_add_sample(recording, &trace->sample, frames);
        }
    }
}

uint64_t capture_receipt(const Capture *capture) {
    const Lane *lane = (const Lane *)capture->stack;
    return lane->ring.written * MOST_LANES + lane->slot;
}

bool collector_has_drained(uint64_t receipt) {
    return collector.slots[receipt % MOST_LANES].lane->ring.read > receipt / MOST_LANES;
}

#endif
