#include "sampler/platform.h"
#if HAS_SAMPLER

#include "writer/recording.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "sampler/kernel.h"
#include "writer/calls.h"
#include "writer/constants.h"
#include "writer/events.h"

// Beyond this many of a kind, a new chunk forgets the constants seen so far, to bound memory.
enum { MOST_REMEMBERED = 1 << 16 };

#define ID_TABLES(of) &(of)->threads, &(of)->stacks, &(of)->methods, &(of)->classes, &(of)->symbols

static const unsigned pool_types[] = {
    [POOL_THREAD] = TYPE_THREAD,     [POOL_STACK] = TYPE_STACK_TRACE,
    [POOL_METHOD] = TYPE_METHOD,     [POOL_CLASS] = TYPE_CLASS,
    [POOL_SYMBOL] = TYPE_SYMBOL,     [POOL_FRAME_TYPE] = TYPE_FRAME_TYPE,
    [POOL_STATE] = TYPE_THREAD_STATE};

static void add_setting(Recording *recording, unsigned type, const char *name, const char *value) {
    size_t start = begin_event(recording, TYPE_ACTIVE_SETTING, recording->flush_ticks);
    put_varint(&recording->events, type);
    end_event(recording, start, name, value);
}

static void add_numeric_setting(Recording *recording, const char *name, uint64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    add_setting(recording, TYPE_EXECUTION_SAMPLE, name, text);
}

static void add_new_settings(Recording *recording) {
    const Settings *settings = recording->subject.settings;
    while (recording->settings_written < settings->count) {
        const Setting *setting = &settings->entries[recording->settings_written++];
        add_setting(recording, setting->type, setting->name, setting->value);
    }
}

static void add_process(Recording *recording) {
    const Subject *subject = &recording->subject;
    size_t start = begin_event(recording, TYPE_PROCESS, recording->flush_ticks);
    PUT_VARINTS(&recording->events, (uint64_t)subject->pid, (uint64_t)subject->parent_pid);
    end_event(recording, start, subject->process_name,
              recording->runtime ? recording->runtime : "native");
}

void recording_open_chunk(Recording *recording) {
    if (recording->chunk_state != CHUNK_CLOSED) return;
    recording->chunk_state = CHUNK_IN_MEMORY;
    recording->chunk++;
    Ids *tables[] = {ID_TABLES(recording)};
    for (size_t index = 0; index < LENGTH(tables); index++)
        if (tables[index]->count > MOST_REMEMBERED) ids_forget(tables[index]);

    const Subject *subject = &recording->subject;
    add_process(recording);
    add_numeric_setting(recording, "format", 1);
    add_numeric_setting(recording, "depth", subject->depth);
    recording->settings_written = 0;

    constants_begin_chunk(recording);
}

void recording_start(Recording *recording) {
    recording->flush_ticks = now_ns();
    recording->file.epoch_offset_ns = clock_ns(CLOCK_REALTIME) - recording->flush_ticks;
    recording->namers[ORIGIN_GENERATED] = perf_map_start(
        &recording->libraries.generated, recording->libraries.proc_folder, recording->subject.pid);
    recording_open_chunk(recording);
}

void recording_use_runtime(Recording *recording, const char *name, FrameOrigin origin,
                           Namer *namer) {
    if (recording->namers[origin] == namer) return;
    recording->namers[origin] = recording->thread_namer = namer;
    recording->runtime = name;
    if (recording->chunk_state != CHUNK_CLOSED) add_process(recording);
}

// A field of the sample's event type: the id of a constant, a number or a text.
typedef struct {
    uint64_t number;
    const char *text;
} FieldValue;

static const char *const layouts[] = {EVENT_LAYOUTS};

static void resolve_fields(Recording *recording, const Sample *sample, const Frame *frames,
                           FieldValue *field) {
    const uint64_t *value = sample->values;
    const char *text = (const char *)(frames + sample->frame_count);
    const char *end = text + sample->text_size, *layout = layouts[sample->type];
    for (const char *code = layout; *code; code++, field++) {
        *field = (FieldValue){0};
        if (*code == 'n') {
            field->number = *value++;
        } else if (*code == 'T') {
            if (code == strchr(layout, 'T')) field->number = intern_thread(recording, sample);
        } else if (*code == 'S') {
            if (sample->frame_count) field->number = intern_stack(recording, sample, frames);
        } else if (text < end) {
            field->text = text;
            if (*code == 'C' && *text) field->number = intern_named_class(recording, text);
            text += strlen(text) + 1;
        }
    }
}

// Without its free, a block from before the pause would pass for a leak. Live objects were sampled
// before it too.
static bool outlasts_pause(unsigned type) {
    return type == TYPE_FREE || type == TYPE_LIVE_OBJECT || type == TYPE_CRASH;
}

void recording_add_sample(Recording *recording, const Sample *sample, const Frame *frames) {
    if (recording->is_paused && !outlasts_pause(sample->type)) return;
    recording_open_chunk(recording);
    if (sample->type == TYPE_METHOD_TRACE) {
        calls_write(recording, sample, frames);
        return;
    }
    // First, since a new constant may bring events of its own.
    FieldValue fields[16] = {0};
    resolve_fields(recording, sample, frames, fields);
    const char *layout = layouts[sample->type];
    for (uint64_t repeat = 0; repeat < sample->repeats; repeat++) {
        size_t start = begin_event(recording, sample->type, sample->ticks);
        for (size_t index = 0; layout[index]; index++)
            if (layout[index] == 's')
                put_string(&recording->events, fields[index].text);
            else
                put_varint(&recording->events, fields[index].number);
        end_record(&recording->events, start);
    }
    recording->unflushed_samples += sample->repeats;
}

static void put_tally(Recording *recording, unsigned type, const char *cause, uint64_t count) {
    size_t start = begin_event(recording, type, now_ns());
    put_string(&recording->events, cause);
    put_varint(&recording->events, count);
    end_record(&recording->events, start);
}

void recording_add_tally(Recording *recording, unsigned type, const char *cause, uint64_t count) {
    if (recording->is_paused) return;
    recording_open_chunk(recording);
    put_tally(recording, type, cause, count);
}

static void put_warning(Recording *recording, const char *message) {
    size_t start = begin_event(recording, TYPE_WARNING, now_ns());
    put_string(&recording->events, message);
    end_record(&recording->events, start);
}

void recording_add_warning(Recording *recording, const char *message) {
    recording_open_chunk(recording);
    put_warning(recording, message);
}

// The JDK refuses a pool with no entries, so those are left out. Returns how many remain.
static size_t join_pools(Recording *recording) {
    size_t count = 0;
    recording->joined_pools.size = 0;
    for (size_t index = 0; index < LENGTH(pool_types); index++) {
        Pool *pool = &recording->pools[index];
        recording->is_out_of_memory |= pool->bytes.failed;
        if (!pool->count) continue;
        PUT_VARINTS(&recording->joined_pools, pool_types[index], pool->count);
        put_bytes(&recording->joined_pools, pool->bytes.data, pool->bytes.size);
        pool->bytes.size = pool->count = 0;
        count++;
    }
    return count;
}

size_t recording_size_of_news(const Recording *recording) {
    size_t size = recording->events.size + chunk_file_overhead();
    for (size_t index = 0; index < LENGTH(pool_types); index++)
        size += recording->pools[index].bytes.size;
    return size;
}

void recording_end_chunk(Recording *recording) {
    if (recording_has_news(recording)) {
        recording->is_chunk_ending = recording->chunk_state == CHUNK_IN_FILE;
        return;
    }
    recording->chunk_state = CHUNK_CLOSED;
    // Or the next chunk would cover all the time for which the process was idle.
    recording->flush_ticks = now_ns();
}

int recording_flush(Recording *recording, int fd) {
    if (recording->chunk_state == CHUNK_CLOSED) return 0;
    add_new_settings(recording);
    Batch batch = {&recording->events, &recording->joined_pools, join_pools(recording), now_ns(),
                   false};
    if (recording->is_out_of_memory || recording->threads.failed || recording->stacks.failed ||
        recording->methods.failed || recording->classes.failed || recording->symbols.failed)
        return ENOMEM;
    int error = 0;
    if (recording->chunk_state == CHUNK_IN_MEMORY)
        error = chunk_file_begin_chunk(&recording->file, fd, recording->flush_ticks);
    if (!error) error = chunk_file_commit(&recording->file, fd, &batch);
    if (error) return error;
    // The first flush comes before the engines have stated their settings.
    bool is_full =
        recording->unflushed_samples && recording->file.size >= recording->subject.chunk_size;
    recording->events.size = recording->unflushed_samples = 0;
    recording->flush_ticks = batch.ticks;
    recording->chunk_state = is_full || recording->is_chunk_ending ? CHUNK_CLOSED : CHUNK_IN_FILE;
    recording->is_chunk_ending = false;
    return 0;
}

void recording_forget_file(Recording *recording) {
    ChunkFile *file = &recording->file;
    *file = (ChunkFile){.epoch_offset_ns = file->epoch_offset_ns, .staged = file->staged};
    if (recording->chunk_state == CHUNK_IN_FILE) recording->chunk_state = CHUNK_CLOSED;
}

void recording_give_up(Recording *recording, int fd, const char *message) {
    if (!recording->file.size) return;
    recording->events.size = 0;
    recording->events.failed = recording->file.staged.failed = false;
    put_warning(recording, message);
    if (recording->unflushed_samples)
        put_tally(recording, TYPE_LOST_SAMPLES, "write failed", recording->unflushed_samples);
    Batch batch = {&recording->events, &(Bytes){0}, 0, now_ns(), true};
    chunk_file_commit(&recording->file, fd, &batch);
}

void recording_free(Recording *recording) {
    Ids *tables[] = {ID_TABLES(recording)};
    for (size_t index = 0; index < LENGTH(tables); index++) ids_forget(tables[index]);
    for (size_t index = 0; index < LENGTH(pool_types); index++)
        bytes_free(&recording->pools[index].bytes);
    bytes_free(&recording->events);
    bytes_free(&recording->joined_pools);
    bytes_free(&recording->name);
    bytes_free(&recording->file.staged);
    libraries_free(&recording->libraries);
}

#endif
