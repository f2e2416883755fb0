#include "sampler/platform.h"
#if HAS_SAMPLER

#include "writer/calls.h"

#include "sampler/kernel.h"
#include "tracing/variables.h"
#include "writer/constants.h"
#include "writer/events.h"

static const char *const outcome_names[] = {
    [OUTCOME_RETURNED] = "returned", [OUTCOME_THREW] = "threw", [OUTCOME_CLOSED] = "closed"};

static const char *take_text(const char **texts) {
    const char *text = *texts;
    *texts += strlen(text) + 1;
    return text;
}

static size_t begin_part(Recording *recording, unsigned type, const Sample *call, uint32_t thread) {
    size_t start = begin_event(recording, type, call->ticks);
    PUT_VARINTS(&recording->events, call->values[CALL_DURATION], thread);
    return start;
}

void calls_write(Recording *recording, const Sample *sample, const Frame *frames) {
    const char *texts = (const char *)(frames + sample->frame_count);
    const char *end = texts + sample->text_size;
    FrameName name = {.class_name = take_text(&texts)};
    name.name = take_text(&texts);
    name.descriptor = take_text(&texts);
    const char *exception = take_text(&texts);
    uint32_t thread = intern_thread(recording, sample);
    uint32_t stack = sample->frame_count ? intern_stack(recording, sample, frames) : 0;
    uint32_t method = intern_named_method(recording, &name);
    uint32_t thrown = *exception ? intern_named_class(recording, exception) : 0;

    Bytes *events = &recording->events;
    size_t start = begin_part(recording, TYPE_METHOD_TRACE, sample, thread);
    PUT_VARINTS(events, stack, method);
    end_record(events, start);

    start = begin_part(recording, TYPE_CALL_RESULT, sample, thread);
    put_string(events, outcome_names[sample->values[CALL_OUTCOME]]);
    PUT_VARINTS(events, thrown, sample->values[CALL_SUSPENDED], sample->values[CALL_OMITTED]);
    end_record(events, start);

    while (texts < end) {
        start = begin_part(recording, TYPE_VARIABLE, sample, thread);
        put_varint(events, *texts++ == MARK_ARGUMENT);
        for (int field = 0; field < 3; field++) put_string(events, take_text(&texts));
        end_record(events, start);
    }
    recording->unflushed_samples++;
}

void calls_write_pattern(Recording *recording, const char *pattern, uint64_t threshold_ns,
                         bool has_matched) {
    recording_open_chunk(recording);
    size_t start = begin_event(recording, TYPE_TRACE_PATTERN, now_ns());
    put_string(&recording->events, pattern);
    PUT_VARINTS(&recording->events, threshold_ns, has_matched);
    end_record(&recording->events, start);
}

#endif
