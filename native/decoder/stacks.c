#include "decoder/stacks.h"

// The JVM and the sampler stop at 2,048 frames unless told otherwise.
enum { MAX_STACK_DEPTH = 65536 };

// The position of a field that must be one varint, or -1.
static int varint_position(const Type *type, const char *name, bool pooled) {
    int at = type_position(type, name);
    return at >= 0 && type->fields[at].is_varint && type->fields[at].pooled == pooled ? at : -1;
}

static const Type *no_type(const Chunk *chunk) {
    return &chunk->layout->types[chunk->layout->type_count];
}

static void find_fields(Stacks *stacks) {
    const Type *trace = stacks->trace_type, *none = no_type(stacks->chunk);
    stacks->truncated_field = type_position(trace, "truncated");
    int at = type_position(trace, "frames");
    at = stacks->frames_field = at >= 0 && trace->fields[at].array ? at : -1;

    const Type *frame = stacks->frame_type = at < 0 ? none : trace->fields[at].type;
    stacks->method_field = varint_position(frame, "method", true);
    stacks->frame_type_field = varint_position(frame, "type", true);
    stacks->line_field =
        stacks->table->keeps_lines ? varint_position(frame, "lineNumber", false) : -1;
    stacks->has_usual_frames = frame->varints == 4 && !trace->fields[at].pooled &&
                               stacks->method_field == 0 && stacks->frame_type_field == 3 &&
                               stacks->line_field < 0;

    stacks->method_type =
        stacks->method_field < 0 ? none : frame->fields[stacks->method_field].type;
    stacks->text_fields[OWNER] = type_position(stacks->method_type, "type");
    stacks->text_fields[NAME] = type_position(stacks->method_type, "name");
    stacks->text_fields[DESCRIPTOR] = type_position(stacks->method_type, "descriptor");
}

bool stacks_prepare(Chunk *chunk, FrameTable *table, const Type *trace_type) {
    if (!trace_type) trace_type = no_type(chunk);
    Stacks *stacks = chunk->stacks;
    if (stacks && stacks->table == table && stacks->trace_type == trace_type) return true;
    stacks_free(stacks);
    stacks = chunk->stacks = malloc(sizeof(Stacks));
    if (!stacks) return false;
    *stacks = (Stacks){.chunk = chunk, .trace_type = trace_type};
    stacks->table = (FrameTable *)Py_NewRef((PyObject *)table);
    find_fields(stacks);
    stacks->trace_pool = chunk_pool(chunk, trace_type);
    stacks->slots = calloc((size_t)chunk->layout->most_fields + 1, sizeof(Slot));
    stacks->traces = calloc(ITEM_COUNT(Entry, stacks->trace_pool->entries) + 1, sizeof(Trace));
    stacks->method_pool = chunk_pool(chunk, stacks->method_type);
    size_t methods = ITEM_COUNT(Entry, stacks->method_pool->entries);
    stacks->method_subjects = calloc(methods + 1, sizeof(uint32_t));
    if (stacks->slots && stacks->traces && stacks->method_subjects &&
        idmap_reserve(&stacks->label_of_bytes, 2 * methods))
        return true;
    stacks_free(stacks);
    chunk->stacks = NULL;
    return false;
}

void stacks_free(Stacks *stacks) {
    if (!stacks) return;
    Py_DECREF(stacks->table);
    free(stacks->slots);
    free(stacks->traces);
    buffer_free(&stacks->levels);
    idmap_free(&stacks->label_of_bytes);
    idmap_free(&stacks->type_subjects);
    free(stacks->method_subjects);
    idmap_free(&stacks->class_labels);
    free(stacks);
}

static uint32_t remember(IdMap *map, uint64_t key, uint32_t value) {
    return value != ABSENT && idmap_put(map, key, value) ? value : ABSENT;
}

static Cursor constant_text(Chunk *chunk, const Type *type, uint64_t key) {
    return chunk_text(chunk, &(Field){.type = type}, chunk_constant(chunk, type, key));
}

static uint32_t method_subject(Stacks *stacks, uint64_t key) {
    uint32_t entry = idmap_get(&stacks->method_pool->by_key, key);
    if (entry == ABSENT) return BLANK_SUBJECT;
    if (stacks->method_subjects[entry]) return stacks->method_subjects[entry];
    const Type *type = stacks->method_type;
    Cursor method = chunk_entry(stacks->chunk, stacks->method_pool, entry), texts[SUBJECT_TEXTS];
    read_slots(&method, type, stacks->slots);
    for (int text = 0; text < SUBJECT_TEXTS; text++) {
        int at = stacks->text_fields[text];
        texts[text] = at < 0 ? (Cursor){.failed = true}
                             : chunk_text(stacks->chunk, &type->fields[at],
                                          chunk_cursor(stacks->chunk, stacks->slots[at].start));
    }
    return stacks->method_subjects[entry] =
               frame_table_subject(stacks->table, ROLE_METHOD, texts, SUBJECT_TEXTS);
}

static uint32_t type_subject(Stacks *stacks, uint64_t key) {
    if (stacks->frame_type_field < 0) return BLANK_SUBJECT;
    uint32_t subject = idmap_get(&stacks->type_subjects, key);
    if (subject != ABSENT) return subject;
    const Type *type = stacks->frame_type->fields[stacks->frame_type_field].type;
    Cursor text = constant_text(stacks->chunk, type, key);
    subject = frame_table_subject(stacks->table, ROLE_METHOD, &text, 1);
    return remember(&stacks->type_subjects, key, subject);
}

// Reads the next frame, however it is laid out. Gives its label.
static uint32_t read_any_frame(Stacks *stacks, Cursor *frames, uint32_t *method) {
    Cursor constant, *frame = frames;
    if (stacks->trace_type->fields[stacks->frames_field].pooled) {
        constant = chunk_constant(stacks->chunk, stacks->frame_type, cursor_varint(frames));
        frame = &constant;
    }
    read_slots(frame, stacks->frame_type, stacks->slots);
    uint64_t method_key = varint_at(stacks->slots, stacks->method_field);
    uint64_t type_key = varint_at(stacks->slots, stacks->frame_type_field);
    int32_t line = frame->failed ? 0 : (int32_t)varint_at(stacks->slots, stacks->line_field);
    *method = frame->failed ? BLANK_SUBJECT : method_subject(stacks, method_key);
    return frame_table_label(stacks->table, *method, type_subject(stacks, type_key), line);
}

// The usual frame is four varints: a method in under 8 bytes, two that do not matter here, and a
// type in one byte. Its label goes by the bytes of the first and last, so nothing is decoded.
// Reads up to 16 bytes, and gives the frame's end, or null if it is unusual.
static inline const uint8_t *usual_frame(const uint8_t *start, uint64_t *bytes) {
    uint64_t head = load_little_endian(start), method_end = ~head & TOP_BITS >> 8;
    if (!method_end) return NULL;
    const uint8_t *rest = start + lowest_bit(method_end) / 8 + 1;
    uint64_t second_end = ~load_little_endian(rest) & TOP_BITS;
    second_end &= second_end - 1;
    if (!second_end) return NULL;
    const uint8_t *type = rest + lowest_bit(second_end) / 8 + 1;
    *bytes = (head & (method_end ^ (method_end - 1))) | (uint64_t)*type << 56;
    return *type < 0x80 ? type + 1 : NULL;
}

// Gives the label of the frame at `*at`, and moves past it.
static inline uint32_t read_frame(Stacks *stacks, const uint8_t **at) {
    Cursor frames = chunk_cursor(stacks->chunk, *at);
    uint64_t bytes;
    const uint8_t *usual_end =
        stacks->has_usual_frames && cursor_left(&frames) >= 16 ? usual_frame(*at, &bytes) : NULL;
    uint32_t label = usual_end ? idmap_get(&stacks->label_of_bytes, bytes) : ABSENT, method;
    if (label != ABSENT) {
        *at = usual_end;
        return label;
    }
    Cursor rest = frames; // so that only this one need be in memory
    label = read_any_frame(stacks, &rest, &method);
    *at = rest.at;
    return usual_end ? remember(&stacks->label_of_bytes, bytes, label) : label;
}

static size_t common_suffix(const uint8_t *one_end, const uint8_t *other_end, size_t most) {
    size_t size = 0;
    while (size + 16 <= most && memcmp(one_end - size - 16, other_end - size - 16, 16) == 0)
        size += 16;
    while (size + 8 <= most && memcmp(one_end - size - 8, other_end - size - 8, 8) == 0) size += 8;
    return size;
}

// The frames must run to the cursor's end, if they are to be compared with the last trace's.
static Marked resolve_frames(Stacks *stacks, Cursor frames, size_t depth, Marked root) {
    size_t known = ITEM_COUNT(Level, stacks->levels), shared_bytes = 0;
    stacks->levels.size = 0;
    if (!buffer_reserve(&stacks->levels, (depth + 1) * sizeof(Level))) return FAILED;
    Level *levels = ITEMS(Level, stacks->levels);
    const uint8_t *end = frames.end;
    bool is_last_field = stacks->frames_field == stacks->trace_type->field_count - 1;
    if (known && is_last_field && levels[0].node.id == root.id) {
        size_t most = levels[known - 1].bytes, left = cursor_left(&frames);
        shared_bytes = common_suffix(end, stacks->last_end, left < most ? left : most);
    }
    levels[0] = (Level){.node = root};
    const uint8_t *at = frames.at;
    size_t level = depth;
    for (; level > 0 && at <= end; level--) {
        uint32_t bytes = (uint32_t)(end - at);
        if (bytes <= shared_bytes && level < known && levels[level].bytes == bytes) break;
        levels[level].bytes = bytes;
        if ((levels[level].label = read_frame(stacks, &at)) == ABSENT) return FAILED;
    }
    if (at > end) return root; // the file is changing under us
    Marked node = levels[level].node;
    while (level++ < depth)
        node = levels[level].node = frame_table_extend(stacks->table, node, levels[level].label);
    if (node.id != ABSENT) stacks->levels.size = (depth + 1) * sizeof(Level);
    stacks->last_end = end;
    return node;
}

static Marked marker(Stacks *stacks, Role role) {
    uint32_t subject = frame_table_subject(stacks->table, role, NULL, 0);
    uint32_t label = frame_table_label(stacks->table, subject, BLANK_SUBJECT, 0);
    return frame_table_extend(stacks->table, (Marked){0, 0}, label);
}

// Gives a cursor at the first frame that ends where the trace does.
static Cursor open_trace(const Stacks *stacks, size_t entry, size_t *depth, bool *is_truncated) {
    const Entry *found = &ITEMS(Entry, stacks->trace_pool->entries)[entry];
    Cursor cursor = cursor_at(stacks->chunk->view.buf, found->end, found->start), frames = {0};
    // The frames usually come last, and then need no skipping.
    int last = stacks->frames_field > stacks->truncated_field ? stacks->frames_field
                                                              : stacks->truncated_field;
    *is_truncated = false;
    for (int at = 0; at <= last; at++) {
        Cursor field = cursor;
        if (at == stacks->frames_field) frames = field;
        if (at == stacks->truncated_field) *is_truncated = cursor_byte(&field);
        if (at < last) skip_field(&cursor, &stacks->trace_type->fields[at], 1);
    }
    *depth = stacks->frames_field < 0 ? 0 : cursor_count(&frames);
    return frames;
}

static Marked resolve_trace(Stacks *stacks, uint32_t entry) {
    size_t depth;
    bool is_truncated;
    Cursor frames = open_trace(stacks, entry, &depth, &is_truncated);
    if (depth > MAX_STACK_DEPTH) {
        PyErr_Format(PyExc_OverflowError, "a stack passes the limit of %d frames", MAX_STACK_DEPTH);
        return FAILED;
    }
    if (!depth) return marker(stacks, is_truncated ? ROLE_TRUNCATED : ROLE_NO_STACK);
    Marked root = is_truncated ? marker(stacks, ROLE_TRUNCATED) : (Marked){0, 0};
    Marked node = resolve_frames(stacks, frames, depth, root);
    return node.id ? node : (Marked){marker(stacks, ROLE_ALL_OMITTED).id, node.marks};
}

void stacks_prefetch_frames(const Stacks *stacks, const Trace *trace) {
    enum { CACHE_LINE = 64, MOST_BYTES = 1024 };
    if (trace == &stacks->no_trace) return;
    const Entry *entry = &ITEMS(Entry, stacks->trace_pool->entries)[trace - stacks->traces];
    for (size_t at = entry->start; at < entry->end && at - entry->start < MOST_BYTES;
         at += CACHE_LINE)
        PREFETCH((const uint8_t *)stacks->chunk->view.buf + at);
}

void stacks_resolve(Stacks *stacks, Trace *trace) {
    trace->node = trace == &stacks->no_trace
                      ? marker(stacks, ROLE_NO_STACK)
                      : resolve_trace(stacks, (uint32_t)(trace - stacks->traces));
}

Marked stacks_add_other_class(Stacks *stacks, Trace *trace, const Type *type, uint64_t key) {
    if (type != stacks->class_type) idmap_free(&stacks->class_labels);
    stacks->class_type = type;
    uint32_t known = idmap_get(&stacks->class_labels, key);
    if (known == ABSENT) {
        Cursor text = constant_text(stacks->chunk, type, key);
        known = 0;
        if (!text.failed) {
            uint32_t subject = frame_table_subject(stacks->table, ROLE_CLASS, &text, 1);
            known = frame_table_label(stacks->table, subject, BLANK_SUBJECT, 0) + 1;
            if (!known) return FAILED;
        }
        if (!idmap_put(&stacks->class_labels, key, known)) return FAILED;
    }
    trace->class_type = type;
    trace->class_key = key;
    return trace->with_class =
               known ? frame_table_extend(stacks->table, trace->node, known - 1) : trace->node;
}

static uint32_t top_method(Stacks *stacks, const Trace *trace) {
    if (trace == &stacks->no_trace) return BLANK_SUBJECT;
    size_t depth;
    bool is_truncated;
    Cursor frames = open_trace(stacks, (size_t)(trace - stacks->traces), &depth, &is_truncated);
    uint32_t method = BLANK_SUBJECT;
    if (depth) read_any_frame(stacks, &frames, &method);
    return method;
}

Marked stacks_add_method(Stacks *stacks, Trace *trace, uint64_t key, bool unless_on_top) {
    uint32_t method = method_subject(stacks, key);
    if (method == BLANK_SUBJECT || (unless_on_top && method == top_method(stacks, trace)))
        return trace->node;
    uint32_t label = frame_table_label(stacks->table, method, BLANK_SUBJECT, 0);
    return frame_table_extend(stacks->table, trace->node, label);
}
