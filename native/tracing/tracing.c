#include "sampler/platform.h"
#if HAS_SAMPLER

#include "tracing/tracing.h"

#include "engines/detour.h"
#include "sampler/collector.h"
#include "sampler/shortfalls.h"
#include "tracing/patterns.h"

// With the variables, four of these fit into a capture.
enum { LONGEST_NAME = 500 };

static struct {
    _Atomic uint64_t run, last_run;
    TraceRequest requests[MOST_TRACES];
    atomic_size_t count;
    atomic_bool wants_locals, has_lost_calls;
    atomic_uint matched; // a bit for each request
    // The writer's.
    unsigned written_matches;
    uint32_t written_chunk;
} tracing;

void tracing_start(const Options *options) {
    // A forked child goes on with what its parent has matched.
    if (atomic_exchange(&tracing.last_run, options->run) != options->run) {
        tracing.count = 0;
        memcpy(tracing.requests, options->traces, sizeof tracing.requests);
        tracing.count = options->trace_count;
        tracing.wants_locals = options->wants_locals;
        tracing.matched = tracing.written_matches = 0;
    }
    tracing.written_chunk = 0;
    tracing.has_lost_calls = false;
    detours_allow();
    tracing.run = options->run;
}

void tracing_stop(void) {
    tracing.run = 0;
}

// Each chunk that has anything else tells of the patterns too, as older ones may be dropped.
void tracing_follow_up(Recording *recording) {
    unsigned matched = tracing.matched;
    bool is_new_chunk = recording_has_news(recording) && recording->chunk != tracing.written_chunk;
    if (!tracing.run || (!is_new_chunk && matched == tracing.written_matches)) return;
    for (size_t index = 0; index < tracing.count; index++) {
        const TraceRequest *request = &tracing.requests[index];
        calls_write_pattern(recording, request->pattern, request->threshold_ns,
                            matched >> index & 1);
    }
    tracing.written_matches = matched;
    tracing.written_chunk = recording->chunk;
}

uint64_t tracing_run(void) {
    return atomic_load_explicit(&tracing.run, memory_order_acquire);
}

bool tracing_has_patterns(void) {
    return tracing.run && tracing.count;
}

bool tracing_wants_locals(void) {
    return tracing.run && tracing.wants_locals;
}

uint64_t tracing_match(const char *name) {
    uint64_t lowest = NOT_TRACED;
    for (size_t index = 0; tracing.run && index < tracing.count; index++) {
        const TraceRequest *request = &tracing.requests[index];
        if (!pattern_matches(request->pattern, name)) continue;
        if (!(tracing.matched >> index & 1)) tracing.matched |= 1U << index;
        if (request->threshold_ns < lowest) lowest = request->threshold_ns;
    }
    return lowest;
}

bool tracing_may_match_in(const char *class_name) {
    for (size_t index = 0; tracing.run && index < tracing.count; index++)
        if (pattern_may_match_in(tracing.requests[index].pattern, class_name)) return true;
    return false;
}

static bool is_managed(const Frame *frame) {
    return frame->origin == ORIGIN_PYTHON || frame->origin == ORIGIN_JAVA;
}

static void skip_frames(const Capture *capture, unsigned managed) {
    Frame *frames = capture->stack->frames;
    uint32_t count = capture->sample->frame_count, first = 0;
    for (; managed && first < count; first++) managed -= is_managed(&frames[first]);
    if (managed) return;
    uint32_t caller = first;
    while (caller < count && !is_managed(&frames[caller])) caller++;
    if (caller < count) first = caller;
    capture->sample->frame_count = count - first;
    memmove(frames, frames + first, (count - first) * sizeof *frames);
}

static void add_texts(const Capture *capture, const TracedCall *call) {
    const char *names[] = {call->class_name, call->name, call->descriptor, call->exception};
    for (size_t index = 0; index < LENGTH(names); index++)
        capture_add_text(capture, names[index] ? names[index] : "", LONGEST_NAME);
    for (size_t at = 0; call->variables && at < call->variables->size;) {
        const char *text = call->variables->text + at;
        capture_add_text(capture, text, SIZE_MAX);
        at += strlen(text) + 1;
    }
}

void tracing_report(const TracedCall *call) {
    Detour detour;
    if (!tracing.run || !detour_begin_sample(&detour)) return;
    Sample event = {.type = TYPE_METHOD_TRACE, .ticks = call->start_ns};
    event.values[CALL_DURATION] = call->end_ns - call->start_ns;
    event.values[CALL_SUSPENDED] = call->suspended_ns;
    event.values[CALL_OUTCOME] = call->outcome;
    event.values[CALL_OMITTED] = call->variables ? call->variables->omitted : 0;
    Capture capture;
    if (capture_begin(&capture, &event)) {
        ucontext_t context;
        getcontext(&context);
        capture_walk(&capture, &(WalkedThread){.tid = capture.sample->tid, .context = &context});
        bool is_kept = !call->review_stack || call->review_stack(capture.stack, call->context);
        capture.sample->frame_count = capture.stack->count;
        if (!call->is_native) skip_frames(&capture, call->frames_to_skip);
        add_texts(&capture, call);
        (is_kept ? capture_submit : capture_abandon)(&capture);
    } else if (tracing.run && !collector_is_paused() &&
               !atomic_exchange(&tracing.has_lost_calls, true)) {
        add_warning("traced calls were lost, since they came faster than they could be written; "
                    "give a threshold, as in PATTERN:1ms");
    }
    detour_end(&detour);
}

#endif
