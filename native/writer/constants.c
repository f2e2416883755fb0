#include "sampler/platform.h"
#if HAS_SAMPLER

#include "writer/constants.h"

#include <inttypes.h>
#include <stdio.h>

#include "writer/events.h"

static Bytes *begin_constant(Recording *recording, unsigned pool, uint64_t id) {
    recording->pools[pool].count++;
    put_varint(&recording->pools[pool].bytes, id);
    return &recording->pools[pool].bytes;
}

static Digest digest_text(Digest digest, const char *text) {
    return digest_bytes(digest, text ? text : "", text ? strlen(text) : 0);
}

static uint32_t intern_symbol(Recording *recording, const char *text) {
    uint32_t id;
    if (ids_claim(&recording->symbols, digest_text((Digest){0}, text), recording->chunk, &id))
        put_string(begin_constant(recording, POOL_SYMBOL, id), text ? text : "");
    return id;
}

void constants_begin_chunk(Recording *recording) {
    static const char *const frame_types[] = {FRAME_TYPE_NAMES};
    static const char *const states[] = {"STATE_DEFAULT", "STATE_RUNNABLE", "STATE_SLEEPING"};
    for (size_t id = 0; id < LENGTH(frame_types); id++)
        put_string(begin_constant(recording, POOL_FRAME_TYPE, id), frame_types[id]);
    for (size_t index = 0; index < LENGTH(states); index++)
        put_string(begin_constant(recording, POOL_STATE, STATE_DEFAULT + index), states[index]);
    // The JDK misreads a first symbol that is empty.
    intern_symbol(recording, NATIVE_DESCRIPTOR);
}

static void define_class(Recording *recording, uint32_t id, const char *name) {
    uint32_t symbol = intern_symbol(recording, name);
    PUT_VARINTS(begin_constant(recording, POOL_CLASS, id), 0, symbol, 0, 0);
}

uint32_t intern_named_class(Recording *recording, const char *name) {
    uint32_t id;
    if (ids_claim(&recording->classes, digest_text((Digest){.high = 1}, name), recording->chunk,
                  &id))
        define_class(recording, id, name);
    return id;
}

// Code in no module has a class with no name.
static uint32_t intern_class(Recording *recording, const Library *library) {
    uint32_t id, last_id = recording->classes.last_id;
    Digest key = library ? library->identity : (Digest){0};
    if (!ids_claim(&recording->classes, key, recording->chunk, &id)) return id;
    define_class(recording, id, library ? library->name : "");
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

static void define_method(Recording *recording, uint32_t id, uint32_t class_id,
                          const FrameName *name, uint64_t address) {
    uint32_t symbol = intern_symbol(recording, name->name);
    uint32_t descriptor = intern_symbol(recording, name->descriptor);
    PUT_VARINTS(begin_constant(recording, POOL_METHOD, id), class_id, symbol, descriptor,
                name->modifiers, false);
    if (!name->language) return;
    size_t start = begin_event(recording, TYPE_FUNCTION, recording->flush_ticks);
    PUT_VARINTS(&recording->events, id, address);
    end_event(recording, start, name->language, name->source_file);
}

static NamedFrame name_native_frame(Recording *recording, const Frame *frame) {
    uintptr_t offset;
    Function function = find_function(recording, frame, &offset);
    uint32_t id, class_id = intern_class(recording, function.library);
    const Namer *python = recording->namers[ORIGIN_PYTHON];
    bool is_folded = python && python->is_folded(frame, function.symbol);
    Digest key = digest_number((Digest){.high = is_folded}, class_id);
    key = digest_number(key, function.address);
    if (ids_claim(&recording->methods, key, recording->chunk, &id)) {
        FrameName name = {.name = name_function(recording, &function),
                          .descriptor = is_folded ? INTERPRETER_DESCRIPTOR : NATIVE_DESCRIPTOR,
                          .language = function.library ? "native" : NULL};
        define_method(recording, id, class_id, &name, function.address);
    }
    bool is_mangled = function.symbol && strncmp(function.symbol, "_Z", 2) == 0;
    return (NamedFrame){*frame, recording->chunk,   id,
                        0,      offset & INT32_MAX, is_mangled ? FRAME_CPP : FRAME_NATIVE};
}

// A method goes by its names, so code that is made again and again adds no new ones.
uint32_t intern_named_method(Recording *recording, const FrameName *name) {
    uint32_t id, class_id = intern_named_class(recording, name->class_name);
    Digest key = digest_text(digest_text((Digest){.low = class_id}, name->name), name->descriptor);
    if (ids_claim(&recording->methods, digest_text(key, name->source_file), recording->chunk, &id))
        define_method(recording, id, class_id, name, 0);
    return id;
}

static NamedFrame name_other_frame(Recording *recording, const Frame *frame) {
    FrameName name = {.name = "[unknown]", .descriptor = NATIVE_DESCRIPTOR, .type = FRAME_NATIVE};
    Namer *namer = recording->namers[frame->origin];
    if (namer) namer->name_frame(namer, frame, &name);
    uint32_t id = intern_named_method(recording, &name);
    return (NamedFrame){*frame, recording->chunk, id, name.line, name.bytecode_index, name.type};
}

// Deep stacks are nearly all new, but their frames are not, and most kinds never change names.
static void put_frame(Recording *recording, const Frame *frame, Bytes *stack) {
    NamedFrame once = {0}, *named = &once;
    if (frame->origin != ORIGIN_GENERATED) {
        uint64_t hash =
            scramble(frame->function << 16 ^ frame->offset ^ (uint64_t)frame->module << 52);
        named = &recording->named_frames[hash % LENGTH(recording->named_frames)];
    }
    bool is_native = frame->origin == ORIGIN_NATIVE || frame->origin == ORIGIN_INTERPRETER;
    if (named->chunk != recording->chunk || memcmp(&named->frame, frame, sizeof *frame) != 0)
        *named =
            is_native ? name_native_frame(recording, frame) : name_other_frame(recording, frame);
    PUT_VARINTS(stack, named->method, named->line, named->bytecode_index, named->type);
}

uint32_t intern_stack(Recording *recording, const Sample *sample, const Frame *frames) {
    Digest key = digest_bytes((Digest){.low = sample->is_truncated}, frames,
                              sample->frame_count * sizeof *frames);
    key = perf_map_identify(&recording->libraries.generated, key, sample->ticks, frames,
                            sample->frame_count);
    uint32_t id;
    if (!ids_claim(&recording->stacks, key, recording->chunk, &id)) return id;
    Bytes *stack = begin_constant(recording, POOL_STACK, id);
    PUT_VARINTS(stack, sample->is_truncated, sample->frame_count);
    for (const Frame *frame = frames; frame < frames + sample->frame_count; frame++)
        put_frame(recording, frame, stack);
    return id;
}

// A thread that is renamed gets a new id, so that each sample keeps the name of its time.
uint32_t intern_thread(Recording *recording, const Sample *sample) {
    ThreadName name = {.os_name = sample->thread_name};
    Namer *namer = recording->thread_namer;
    if (namer && namer->name_thread)
        namer->name_thread(namer, sample->tid, sample->thread_handle, &name);
    Digest key = digest_number((Digest){.low = name.java_id}, (uint64_t)sample->tid);
    key = digest_text(digest_text(key, name.os_name), name.java_name);
    uint32_t id;
    if (!ids_claim(&recording->threads, key, recording->chunk, &id)) return id;
    Bytes *thread = begin_constant(recording, POOL_THREAD, id);
    put_string(thread, name.os_name);
    put_varint(thread, (uint64_t)sample->tid);
    put_string(thread, name.java_name);
    put_varint(thread, name.java_id);
    return id;
}

#endif
