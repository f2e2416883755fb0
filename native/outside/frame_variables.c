#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/frame_variables.h"

#include <stdlib.h>

#include "runtimes/cpython/cpython.h"
#include "sampler/shortfalls.h"
#include "writer/constants.h"
#include "writer/events.h"

typedef struct {
    Bytes texts; // for each frame, those of its `Variables` and then a null character
    uintptr_t frames[];
} Notes;

static void note_frame(void *context, const Variables *variables) {
    Notes *notes = context;
    put_bytes(&notes->texts, variables->text, variables->size);
    put_bytes(&notes->texts, "", 1);
    if (variables->omitted) add_warning("a frame has too many variables to show them all");
}

static void after_walk(void *context, Stack *stack) {
    ((Notes *)context)->texts.size = 0;
    cpython_each_frame(stack, note_frame, context);
}

bool frame_variables_open(Scene *scene) {
    size_t depth = (size_t)scene->recording.subject.depth;
    Notes *notes = calloc(1, sizeof *notes + depth * sizeof *notes->frames);
    if (!notes) return false;
    scene->context = notes;
    scene->after_walk = after_walk;
    cpython_note_frames(scene->python, notes->frames);
    return true;
}

void frame_variables_write(Scene *scene, const Task *task, const Trace *trace) {
    const Notes *notes = scene->context;
    Recording *recording = &scene->recording;
    if (!notes || !notes->texts.size) return;
    recording->is_out_of_memory |= notes->texts.failed;
    if (notes->texts.failed) return;
    Sample sample = trace->sample;
    memcpy(sample.thread_name, task->name, TASK_NAME_SIZE);
    uint32_t thread = intern_thread(recording, &sample);
    const char *text = (const char *)notes->texts.data, *end = text + notes->texts.size;
    for (uint64_t frame = 0; text < end; frame++, text++) {
        while (*text) {
            size_t start = begin_event(recording, TYPE_FRAME_VARIABLE, sample.ticks);
            bool is_argument = *text++ == MARK_ARGUMENT;
            PUT_VARINTS(&recording->events, thread, frame, is_argument);
            for (int field = 0; field < 3; field++, text += strlen(text) + 1)
                put_string(&recording->events, text);
            end_record(&recording->events, start);
        }
    }
}

void frame_variables_close(Scene *scene) {
    Notes *notes = scene->context;
    if (notes) bytes_free(&notes->texts);
    free(notes);
}

#endif
