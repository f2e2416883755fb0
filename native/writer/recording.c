#include "sampler/platform.h"
#if HAS_SAMPLER

#include "writer/recording.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "sampler/kernel.h"

enum { STATE_DEFAULT = 1, SYMBOL_DESCRIPTOR = 1 };

// Beyond this many, a new chunk forgets the stacks or threads seen so far, to bound memory.
enum { MOST_REMEMBERED = 1 << 16 };

static const unsigned pool_types[] = {
    [POOL_THREAD] = TYPE_THREAD,     [POOL_STACK] = TYPE_STACK_TRACE,
    [POOL_METHOD] = TYPE_METHOD,     [POOL_CLASS] = TYPE_CLASS,
    [POOL_SYMBOL] = TYPE_SYMBOL,     [POOL_FRAME_TYPE] = TYPE_FRAME_TYPE,
    [POOL_STATE] = TYPE_THREAD_STATE};

// Each class and each method has a symbol of its own for its name.
static uint64_t class_symbol(uint32_t class_id) {
    return 2 * (uint64_t)class_id;
}

static uint64_t method_symbol(uint32_t method_id) {
    return 2 * (uint64_t)method_id + 1;
}

static Bytes *begin_constant(Recording *recording, unsigned pool, uint64_t id) {
    recording->pools[pool].count++;
    put_varint(&recording->pools[pool].bytes, id);
    return &recording->pools[pool].bytes;
}

static size_t begin_event(Recording *recording, unsigned type, uint64_t ticks) {
    size_t start = begin_record(&recording->events, type);
    put_varint(&recording->events, ticks);
    return start;
}

// Most of jfrtool's own events end in two strings.
static void end_event(Recording *recording, size_t start, const char *text, const char *last) {
    put_string(&recording->events, text);
    put_string(&recording->events, last);
    end_record(&recording->events, start);
}

static void add_setting(Recording *recording, const char *name, const char *value) {
    size_t start = begin_event(recording, TYPE_ACTIVE_SETTING, recording->flush_ticks);
    put_varint(&recording->events, TYPE_EXECUTION_SAMPLE);
    end_event(recording, start, name, value);
}

static void add_numeric_setting(Recording *recording, const char *name, uint64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    add_setting(recording, name, text);
}

static void open_chunk(Recording *recording) {
    if (recording->chunk_state != CHUNK_CLOSED) return;
    recording->chunk_state = CHUNK_IN_MEMORY;
    recording->chunk++;
    if (recording->stacks.count > MOST_REMEMBERED) ids_forget(&recording->stacks);
    if (recording->threads.count > MOST_REMEMBERED) ids_forget(&recording->threads);

    const Subject *subject = &recording->subject;
    size_t start = begin_event(recording, TYPE_PROCESS, recording->flush_ticks);
    PUT_VARINTS(&recording->events, (uint64_t)subject->pid, (uint64_t)subject->parent_pid);
    end_event(recording, start, subject->process_name, "native");
    add_numeric_setting(recording, "format", 1);
    add_setting(recording, "event", subject->event);
    add_setting(recording, "engine", subject->engine);
    add_numeric_setting(recording, "interval", subject->interval_ns);
    add_numeric_setting(recording, "depth", subject->depth);

    static const char *const frame_types[] = {FRAME_TYPE_NAMES};
    for (size_t id = 0; id < LENGTH(frame_types); id++)
        put_string(begin_constant(recording, POOL_FRAME_TYPE, id), frame_types[id]);
    put_string(begin_constant(recording, POOL_STATE, STATE_DEFAULT), "STATE_DEFAULT");
    put_string(begin_constant(recording, POOL_SYMBOL, SYMBOL_DESCRIPTOR), NATIVE_DESCRIPTOR);
}

void recording_start(Recording *recording) {
    recording->flush_ticks = now_ns();
    recording->file.epoch_offset_ns = clock_ns(CLOCK_REALTIME) - recording->flush_ticks;
    open_chunk(recording);
}

// Code in no module has a class with no name.
static uint32_t intern_class(Recording *recording, const Library *library) {
    uint32_t id, last_id = recording->classes.last_id;
    Digest key = library ? library->identity : (Digest){0};
    if (!ids_claim(&recording->classes, key, recording->chunk, &id)) return id;
    put_string(begin_constant(recording, POOL_SYMBOL, class_symbol(id)),
               library ? library->name : "");
    PUT_VARINTS(begin_constant(recording, POOL_CLASS, id), 0, class_symbol(id), 0, 0);
    if (!library) return id;

    char build_id[BUILD_ID_TEXT_SIZE];
    build_id_to_text(&library->build_id, build_id);
    size_t start = begin_event(recording, TYPE_MODULE, recording->flush_ticks);
    put_varint(&recording->events, id);
    end_event(recording, start, library->path, build_id);
    if (library->is_unreadable && id > last_id)
        recording->subject.warn("functions of %s have no names: it is unreadable or has changed",
                                library->path);
    return id;
}

typedef struct {
    const Library *library; // null for code in no module
    const char *symbol;     // null if it has none
    uintptr_t address;      // in the file
} Function;

static Function find_function(Recording *recording, const Frame *frame, uintptr_t *offset) {
    *offset = 0;
    if (frame->module == NO_MODULE) return (Function){.symbol = "[unknown]"};
    const Modules *modules = recording->subject.modules;
    const Library *library = libraries_get(&recording->libraries, modules, frame->module);
    recording->is_out_of_memory |= !library;
    if (!library) return (Function){.symbol = "[unknown]"};

    const Module *module = &modules->entries[frame->module];
    uintptr_t base = module->start - module->bias;
    Function function = {library, NULL, base + frame->function};
    const Symbol *symbol = symbols_find(&library->symbols, base + frame->offset, function.address);
    if (symbol)
        function = (Function){library, library->symbols.names + symbol->name, symbol->address};
    *offset = base + frame->offset - function.address;
    return function;
}

static const char *name_function(Recording *recording, const Function *function) {
    Bytes *name = &recording->name;
    name->size = 0;
    char suffix[24] = "";
    if (function->symbol) {
        // A symbol's version, as in memcpy@@GLIBC_2.14, is not part of its name.
        put_bytes(name, function->symbol, strcspn(function->symbol, "@"));
    } else {
        put_bytes(name, function->library->name, strlen(function->library->name));
        snprintf(suffix, sizeof suffix, "+0x%" PRIxPTR, function->address);
    }
    put_bytes(name, suffix, strlen(suffix) + 1);
    recording->is_out_of_memory |= name->failed;
    return name->failed ? "" : (const char *)name->data;
}

static uint32_t intern_method(Recording *recording, const Function *function) {
    uint32_t id, class_id = intern_class(recording, function->library);
    Digest key = digest_number(digest_number((Digest){0}, class_id), function->address);
    if (!ids_claim(&recording->methods, key, recording->chunk, &id)) return id;
    put_string(begin_constant(recording, POOL_SYMBOL, method_symbol(id)),
               name_function(recording, function));
    PUT_VARINTS(begin_constant(recording, POOL_METHOD, id), class_id, method_symbol(id),
                SYMBOL_DESCRIPTOR, 0, false);
    if (!function->library) return id;
    size_t start = begin_event(recording, TYPE_FUNCTION, recording->flush_ticks);
    PUT_VARINTS(&recording->events, id, function->address);
    end_event(recording, start, "native", NULL);
    return id;
}

static uint32_t intern_stack(Recording *recording, const Sample *sample, const Frame *frames) {
    Digest key = digest_bytes((Digest){.low = sample->is_truncated}, frames,
                              sample->frame_count * sizeof *frames);
    uint32_t id;
    if (!ids_claim(&recording->stacks, key, recording->chunk, &id)) return id;
    Bytes *stack = begin_constant(recording, POOL_STACK, id);
    PUT_VARINTS(stack, sample->is_truncated, sample->frame_count);
    for (const Frame *frame = frames; frame < frames + sample->frame_count; frame++) {
        uintptr_t offset;
        Function function = find_function(recording, frame, &offset);
        bool is_mangled = function.symbol && strncmp(function.symbol, "_Z", 2) == 0;
        uint32_t method = intern_method(recording, &function);
        PUT_VARINTS(stack, method, 0, offset & INT32_MAX, is_mangled ? FRAME_CPP : FRAME_NATIVE);
    }
    return id;
}

// A thread that is renamed gets a new id, so that each sample keeps the name of its time.
static uint32_t intern_thread(Recording *recording, const Sample *sample) {
    const char *name = sample->thread_name;
    Digest key =
        digest_bytes(digest_number((Digest){0}, (uint64_t)sample->tid), name, strlen(name));
    uint32_t id;
    if (!ids_claim(&recording->threads, key, recording->chunk, &id)) return id;
    Bytes *thread = begin_constant(recording, POOL_THREAD, id);
    put_string(thread, name);
    put_varint(thread, (uint64_t)sample->tid);
    put_string(thread, NULL);
    put_varint(thread, 0);
    return id;
}

void recording_add_sample(Recording *recording, const Sample *sample, const Frame *frames) {
    open_chunk(recording);
    uint32_t thread = intern_thread(recording, sample);
    uint32_t stack = intern_stack(recording, sample, frames);
    for (uint64_t repeat = 0; repeat < sample->repeats; repeat++) {
        size_t start = begin_event(recording, TYPE_EXECUTION_SAMPLE, sample->ticks);
        PUT_VARINTS(&recording->events, thread, stack, STATE_DEFAULT);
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
    open_chunk(recording);
    put_tally(recording, type, cause, count);
}

static void put_warning(Recording *recording, const char *message) {
    size_t start = begin_event(recording, TYPE_WARNING, now_ns());
    put_string(&recording->events, message);
    end_record(&recording->events, start);
}

void recording_add_warning(Recording *recording, const char *message) {
    open_chunk(recording);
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

int recording_flush(Recording *recording, int fd) {
    if (recording->chunk_state == CHUNK_CLOSED) return 0;
    Batch batch = {&recording->events, &recording->joined_pools, join_pools(recording), now_ns(),
                   false};
    if (recording->is_out_of_memory || recording->threads.failed || recording->stacks.failed ||
        recording->methods.failed || recording->classes.failed)
        return ENOMEM;
    int error = 0;
    if (recording->chunk_state == CHUNK_IN_MEMORY)
        error = chunk_file_begin_chunk(&recording->file, fd, recording->flush_ticks);
    if (!error) error = chunk_file_commit(&recording->file, fd, &batch);
    if (error) return error;
    recording->events.size = recording->unflushed_samples = 0;
    recording->flush_ticks = batch.ticks;
    bool is_full = recording->file.size >= recording->subject.chunk_size;
    recording->chunk_state = is_full ? CHUNK_CLOSED : CHUNK_IN_FILE;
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
    Ids *tables[] = {&recording->threads, &recording->stacks, &recording->methods,
                     &recording->classes};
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
