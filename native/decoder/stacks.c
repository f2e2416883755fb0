#include "decoder/stacks.h"

// The JVM and the sampler stop at 2,048 frames unless told otherwise.
enum { MAX_STACK_DEPTH = 65536 };

static const Type no_type = {.kind = KIND_UNDECLARED, .text_field = -1};

// The position of a field that must be one varint, or -1.
static int varint_position(const Type *type, const char *name, bool pooled) {
    int at = type_position(type, name);
    return at >= 0 && type->fields[at].is_varint && type->fields[at].pooled == pooled ? at : -1;
}

static const Type *type_at(const Type *type, int position) {
    return position < 0 ? &no_type : type->fields[position].type;
}

static void find_fields(Stacks *stacks) {
    const Type *trace = stacks->trace_type;
    stacks->truncated_field = type_position(trace, "truncated");
    stacks->frames_field = type_position(trace, "frames");
    if (stacks->frames_field >= 0 && !trace->fields[stacks->frames_field].array)
        stacks->frames_field = -1;

    const Type *frame = stacks->frame_type = type_at(trace, stacks->frames_field);
    stacks->method_field = varint_position(frame, "method", true);
    stacks->frame_type_field = varint_position(frame, "type", true);
    stacks->line_field =
        stacks->table->keeps_lines ? varint_position(frame, "lineNumber", false) : -1;

    const Type *method = stacks->method_type = type_at(frame, stacks->method_field);
    stacks->owner_field = type_position(method, "type");
    stacks->name_field = type_position(method, "name");
    stacks->descriptor_field = type_position(method, "descriptor");
}

static const Pool *pool_of(Chunk *chunk, const Type *type) {
    return chunk_pool(chunk,
                      type == &no_type ? &chunk->layout->types[chunk->layout->type_count] : type);
}

bool stacks_init(Stacks *stacks, Chunk *chunk, FrameTable *table, const Type *trace_type) {
    *stacks = (Stacks){.chunk = chunk, .table = table};
    stacks->trace_type = trace_type ? trace_type : &no_type;
    find_fields(stacks);
    stacks->trace_pool = pool_of(chunk, stacks->trace_type);
    stacks->method_pool = pool_of(chunk, stacks->method_type);
    stacks->slots = calloc((size_t)chunk->layout->most_fields + 1, sizeof(Slot));
    stacks->frame_slots = calloc((size_t)stacks->frame_type->field_count + 1, sizeof(Slot));
    stacks->traces = calloc(ITEM_COUNT(Entry, stacks->trace_pool->entries) + 1, sizeof(Trace));
    stacks->method_of_entry =
        calloc(ITEM_COUNT(Entry, stacks->method_pool->entries) + 1, sizeof(uint32_t));
    return stacks->slots && stacks->frame_slots && stacks->traces && stacks->method_of_entry &&
           PUSH(Method, stacks->methods, 0) && !chunk->out_of_memory;
}

void stacks_free(Stacks *stacks) {
    free(stacks->slots);
    free(stacks->frame_slots);
    free(stacks->traces);
    free(stacks->method_of_entry);
    buffer_free(&stacks->path);
    buffer_free(&stacks->methods);
}

static uint32_t text_of(Stacks *stacks, const Field *field, const Slot *slot) {
    Cursor text = chunk_text(stacks->chunk, field, chunk_cursor(stacks->chunk, slot->start));
    if (text.failed) return 0;
    const uint8_t *start = text.at;
    skip_string(&text);
    return text.failed ? 0 : frame_table_text(stacks->table, start, (size_t)(text.at - start));
}

static uint32_t text_at(Stacks *stacks, const Type *type, const Slot *slots, int position) {
    return position < 0 ? 0 : text_of(stacks, &type->fields[position], &slots[position]);
}

static uint32_t resolve_method(Stacks *stacks, uint32_t entry) {
    const Type *type = stacks->method_type;
    Cursor cursor = chunk_entry(stacks->chunk, stacks->method_pool, entry);
    read_slots(&cursor, type, stacks->slots);
    Method method = {
        .owner = text_at(stacks, type, stacks->slots, stacks->owner_field),
        .name = text_at(stacks, type, stacks->slots, stacks->name_field),
        .descriptor = text_at(stacks, type, stacks->slots, stacks->descriptor_field),
    };
    if (!buffer_append(&stacks->methods, &method, sizeof method)) return ABSENT;
    return stacks->method_of_entry[entry] = (uint32_t)ITEM_COUNT(Method, stacks->methods) - 1;
}

uint32_t stacks_method(Stacks *stacks, uint64_t key) {
    uint32_t entry = idmap_get(&stacks->method_pool->by_key, key);
    if (entry == ABSENT) return 0;
    return stacks->method_of_entry[entry] ? stacks->method_of_entry[entry]
                                          : resolve_method(stacks, entry);
}

static Marked method_label(Stacks *stacks, const Method *method, uint32_t type, int32_t line) {
    FrameKey key = {ROLE_METHOD, method->owner, method->name, method->descriptor, type, line};
    return frame_table_label(stacks->table, &key);
}

static uint64_t varint_at(const Slot *slots, int position) {
    return position < 0 ? 0 : slots[position].varint;
}

// Of the frame that `frame_slots` holds.
static Marked frame_label(Stacks *stacks, Method *method) {
    const Slot *slots = stacks->frame_slots;
    uint64_t type_key = varint_at(slots, stacks->frame_type_field);
    bool is_cached = type_key < COMMON_FRAME_TYPES && stacks->line_field < 0;
    if (is_cached && method->labelled >> type_key & 1) return method->labels[type_key];
    uint32_t type = text_at(stacks, stacks->frame_type, slots, stacks->frame_type_field);
    Marked label =
        method_label(stacks, method, type, (int32_t)varint_at(slots, stacks->line_field));
    if (is_cached) {
        method->labels[type_key] = label;
        method->labelled |= (uint8_t)(1U << type_key);
    }
    return label;
}

static bool read_path(Stacks *stacks, Cursor frames, Trace *trace) {
    bool pooled = stacks->trace_type->fields[stacks->frames_field].pooled;
    size_t depth = cursor_count(&frames);
    if (depth > MAX_STACK_DEPTH) {
        PyErr_Format(PyExc_OverflowError, "a stack passes the limit of %d frames", MAX_STACK_DEPTH);
        return false;
    }
    if (!buffer_reserve(&stacks->path, depth * sizeof(Marked))) return false;
    for (size_t at = 0; at < depth; at++) {
        Cursor constant, *frame = &frames;
        if (pooled) {
            constant = chunk_constant(stacks->chunk, stacks->frame_type, cursor_varint(&frames));
            frame = &constant;
        }
        read_slots(frame, stacks->frame_type, stacks->frame_slots);
        uint64_t key = varint_at(stacks->frame_slots, stacks->method_field);
        uint32_t method = frame->failed ? 0 : stacks_method(stacks, key);
        if (method == ABSENT) return false;
        if (!at) trace->top_method = method;
        Marked label = frame_label(stacks, &ITEMS(Method, stacks->methods)[method]);
        if (label.id == ABSENT) return false;
        ITEMS(Marked, stacks->path)[at] = label;
    }
    stacks->path.size = depth * sizeof(Marked);
    return true;
}

static Marked marker(Stacks *stacks, Role role) {
    Marked label = frame_table_label(stacks->table, &(FrameKey){.role = role});
    return frame_table_extend(stacks->table, (Marked){0, 0}, label);
}

static Marked resolve_trace(Stacks *stacks, uint32_t entry, Trace *trace) {
    Cursor cursor = chunk_entry(stacks->chunk, stacks->trace_pool, entry), frames = {0};
    bool is_truncated = false;
    // The frames usually come last, and then need no skipping.
    int last = stacks->frames_field > stacks->truncated_field ? stacks->frames_field
                                                              : stacks->truncated_field;
    for (int at = 0; at <= last; at++) {
        Cursor field = cursor;
        if (at == stacks->frames_field) frames = field;
        if (at == stacks->truncated_field) is_truncated = cursor_byte(&field);
        if (at < last) skip_field(&cursor, &stacks->trace_type->fields[at], 1);
    }
    stacks->path.size = 0;
    if (stacks->frames_field >= 0 && !read_path(stacks, frames, trace)) return FAILED;
    size_t depth = ITEM_COUNT(Marked, stacks->path);
    Marked node = is_truncated ? marker(stacks, ROLE_TRUNCATED)
                  : depth      ? (Marked){0, 0}
                               : marker(stacks, ROLE_NO_STACK);
    while (depth-- > 0)
        node = frame_table_extend(stacks->table, node, ITEMS(Marked, stacks->path)[depth]);
    return node;
}

const Trace *stacks_trace(Stacks *stacks, uint64_t key) {
    uint32_t entry = idmap_get(&stacks->trace_pool->by_key, key);
    Trace *trace = entry == ABSENT ? &stacks->no_trace : &stacks->traces[entry];
    if (entry == ABSENT && key) stacks->chunk->unresolved_stacks++;
    if (!trace->node.id)
        trace->node =
            entry == ABSENT ? marker(stacks, ROLE_NO_STACK) : resolve_trace(stacks, entry, trace);
    return trace->node.id == ABSENT ? NULL : trace;
}

Marked stacks_add_class(Stacks *stacks, Marked node, const Field *field, const Slot *slot) {
    FrameKey key = {.role = ROLE_CLASS, .owner = text_of(stacks, field, slot)};
    if (!key.owner) return node;
    return frame_table_extend(stacks->table, node, frame_table_label(stacks->table, &key));
}

Marked stacks_add_method(Stacks *stacks, Marked node, uint32_t method) {
    if (method == ABSENT) return FAILED;
    if (!method) return node;
    Marked label = method_label(stacks, &ITEMS(Method, stacks->methods)[method], 0, 0);
    return frame_table_extend(stacks->table, node, label);
}
