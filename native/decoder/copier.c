#include "decoder/copier.h"

#include "decoder/objects.h"

// An entry's id follows from its content, which holds the ids of what it refers to. Where that
// leads in a circle, or deeper than this, an entry takes a fresh id instead.
enum { MAX_REFERENCE_DEPTH = 64 };

// `id_of_entry` holds one of these, or the new id plus NUMBERED.
typedef enum { UNSEEN, BEING_COPIED, NUMBERED } Progress;

typedef struct {
    const Type *type;
    uint32_t entry;
} Deferred;

typedef struct {
    int nesting;
    int references;
} Depth;

static void copy_value(Copier *copier, Cursor *cursor, const Type *type, Depth depth);

static void write_text(Buffer *out, const char *text, size_t size) {
    buffer_byte(out, size ? STRING_UTF8 : STRING_EMPTY);
    if (size) buffer_varint(out, size);
    buffer_append(out, text, size);
}

static uint64_t fresh_id(Copier *copier, const TypePlan *plan) {
    uint64_t id = identities_fresh(copier->identities, plan->series);
    copier->failed |= !id;
    return plan->missing_id + id;
}

static void add_entry(TypePlan *plan, uint64_t id, const uint8_t *value, size_t size) {
    buffer_varint(&plan->entries, id);
    buffer_append(&plan->entries, value, size);
    plan->entry_count++;
}

static void emit(Copier *copier, TypePlan *plan, uint64_t id, size_t start, size_t end) {
    if (copier->scratch.failed) return;
    const uint8_t *value = copier->scratch.data + start;
    // jfrconv takes a symbol only as UTF-8. The JDK reads empty UTF-8 as null, unless it has read
    // other UTF-8 before.
    if (plan->is_symbol && end - start == 1 && *value == STRING_EMPTY) {
        add_entry(plan, fresh_id(copier, plan), (uint8_t[]){STRING_UTF8, 1, ' '}, 3);
        add_entry(plan, id, (uint8_t[]){STRING_UTF8, 0}, 2);
    } else {
        add_entry(plan, id, value, end - start);
    }
}

static Identity *identify(Copier *copier, const TypePlan *plan, size_t start, uint32_t twin) {
    Buffer *scratch = &copier->scratch;
    uint64_t suffix[] = {plan->new_id, twin};
    Identity *identity = buffer_append(scratch, suffix, sizeof suffix)
                             ? identities_use(copier->identities, plan->series,
                                              scratch->data + start, scratch->size - start)
                             : NULL;
    copier->failed |= !identity;
    return identity;
}

// Numbers and emits the value that lies in `scratch` from `start`, and pops it. Equal entries
// become one only if `merges`: two static functions can have one name.
static uint64_t emit_by_content(Copier *copier, TypePlan *plan, size_t start, bool merges) {
    size_t end = copier->scratch.size;
    Identity *identity = identify(copier, plan, start, 0);
    if (identity && identity->uses > 1 && !merges) {
        copier->scratch.size = end;
        identity = identify(copier, plan, start, identity->uses);
    }
    uint64_t id = plan->missing_id + (identity ? identity->id : 0);
    if (identity && identity->uses == 1) emit(copier, plan, id, start, end);
    copier->scratch.size = start;
    return id;
}

static bool is_text(const Type *type) {
    return type->kind == KIND_STRING || (type->field_count == 1 && !type->fields->pooled &&
                                         type->fields->type->kind == KIND_STRING);
}

static uint64_t *id_slot(Copier *copier, const Type *type, uint32_t entry) {
    TypePlan *plan = &copier->plans[type->index];
    if (!plan->id_of_entry) {
        size_t count = ITEM_COUNT(Entry, chunk_pool(copier->chunk, type)->entries);
        plan->id_of_entry = calloc(count, sizeof(uint64_t));
    }
    copier->failed |= !plan->id_of_entry;
    return plan->id_of_entry ? &plan->id_of_entry[entry] : NULL;
}

static void copy_entry(Copier *copier, const Type *type, uint32_t entry, int references) {
    TypePlan *plan = &copier->plans[type->index];
    size_t start = copier->scratch.size;
    Cursor cursor = chunk_entry(copier->chunk, chunk_pool(copier->chunk, type), entry);
    copy_value(copier, &cursor, type, (Depth){0, references + 1});
    uint64_t *slot = &plan->id_of_entry[entry];
    if (*slot >= NUMBERED)
        emit(copier, plan, *slot - NUMBERED, start, copier->scratch.size);
    else
        *slot = emit_by_content(copier, plan, start, is_text(type)) + NUMBERED;
    copier->scratch.size = start;
}

// False if the constant is missing.
static bool find_new_id(Copier *copier, const Type *type, uint64_t key, Depth depth, uint64_t *id) {
    uint32_t entry = idmap_get(&chunk_pool(copier->chunk, type)->by_key, key);
    uint64_t *slot = entry == ABSENT ? NULL : id_slot(copier, type, entry);
    if (!slot) return false;
    if (*slot == UNSEEN && depth.references < MAX_REFERENCE_DEPTH) {
        *slot = BEING_COPIED;
        copy_entry(copier, type, entry, depth.references);
    } else if (*slot < NUMBERED) {
        if (*slot == UNSEEN) PUSH(Deferred, copier->deferred, type, entry);
        *slot = fresh_id(copier, &copier->plans[type->index]) + NUMBERED;
    }
    *id = *slot - NUMBERED;
    return true;
}

// The id for a reference that leads nowhere. `jfr print` dies on a frame with no method.
static uint64_t stand_in_id(Copier *copier, const Type *type, const char *text, int depth) {
    TypePlan *plan = &copier->plans[type->index];
    if (!text || type->kind != KIND_STRUCT || depth > 2) return plan->missing_id;
    for (int at = 0; at < type->field_count; at++) {
        const Field *field = &type->fields[at];
        Kind kind = field->type->kind;
        if (!field->pooled && !field->array && kind > KIND_BYTE && kind != KIND_STRING)
            return plan->missing_id;
    }
    size_t start = copier->scratch.size;
    for (int at = 0; at < type->field_count; at++) {
        const Field *field = &type->fields[plan->fields[at].position];
        if (field->pooled && !field->array)
            buffer_varint(&copier->scratch,
                          stand_in_id(copier, field->type, plan->fields[at].stand_in, depth + 1));
        else if (field->type->kind == KIND_STRING && !field->array)
            write_text(&copier->scratch, text, strlen(text));
        else
            buffer_byte(&copier->scratch, 0);
    }
    return emit_by_content(copier, plan, start, true);
}

static void copy_string(Copier *copier, Cursor *cursor, const Type *type, Depth depth) {
    Cursor tagged = *cursor;
    const uint8_t *start = cursor->at;
    skip_string(cursor);
    uint8_t tag = cursor_byte(&tagged);
    uint64_t id;
    if (tag > STRING_POOLED && !cursor_varint(&tagged)) {
        buffer_byte(&copier->scratch, STRING_EMPTY);
    } else if (tag != STRING_POOLED) {
        buffer_append(&copier->scratch, start, (size_t)(cursor->at - start));
    } else if (find_new_id(copier, type, cursor_varint(&tagged), depth, &id)) {
        buffer_byte(&copier->scratch, STRING_POOLED);
        buffer_varint(&copier->scratch, id);
    } else {
        buffer_byte(&copier->scratch, STRING_NULL);
    }
}

static uint64_t convert_varint(Copier *copier, const Field *field, const FieldPlan *plan,
                               uint64_t value, Depth depth) {
    const Clock *clock = &copier->chunk->clock;
    if (field->pooled)
        return find_new_id(copier, field->type, value, depth, &value)
                   ? value
                   : stand_in_id(copier, field->type, plan->stand_in, 0);
    if (plan->default_event_id) {
        const Type *type = layout_type_of_id(copier->chunk->layout, value);
        const TypePlan *named = type ? &copier->plans[type->index] : NULL;
        return named && named->is_event ? named->new_id : plan->default_event_id;
    }
    if (field->ticks == TICKS_SPAN) return (uint64_t)clock_span_ns(clock, (int64_t)value);
    if (field->ticks == TICKS_INSTANT && value != (uint64_t)INT64_MIN && value != INT64_MAX)
        return (uint64_t)clock_epoch_ns(clock, (int64_t)value) - (uint64_t)copier->origin_ns;
    // jfrconv fails on a negative int in nine bytes.
    return field->type->kind == KIND_LONG ? value : (uint32_t)value;
}

static void copy_field(Copier *copier, Cursor *cursor, const Field *field, const FieldPlan *plan,
                       Depth depth) {
    size_t count = field->array ? cursor_count(cursor) : 1;
    if (field->array) buffer_varint(&copier->scratch, count);
    for (; count > 0 && !cursor->failed; count--) {
        if (field->pooled || field->type->kind <= KIND_LONG)
            buffer_varint(&copier->scratch,
                          convert_varint(copier, field, plan, cursor_varint(cursor), depth));
        else
            copy_value(copier, cursor, field->type, depth);
    }
}

// Moves the cursor, which is at field `from` of the struct that begins at `start`, to field `to`.
static void seek_field(Cursor *cursor, Cursor start, const Type *type, int from, int to) {
    if (to < from) {
        *cursor = start;
        from = 0;
    }
    for (; from < to; from++) skip_field(cursor, &type->fields[from], 1);
}

static PyObject *text_object(Cursor text) {
    return text.failed ? Py_NewRef(Py_None) : inline_string_object(&text);
}

// Writes what Python makes of one string or symbol.
static void rewrite_text(Copier *copier, Cursor text, Cursor context, const Field *field,
                         const FieldPlan *plan) {
    if (PyErr_Occurred()) return;
    PyObject *answer = text_object(text);
    if (answer && answer != Py_None)
        answer = PyObject_CallFunction(plan->rewrite, "NN", answer, text_object(context));
    Py_ssize_t size;
    const char *bytes = answer && answer != Py_None ? PyUnicode_AsUTF8AndSize(answer, &size) : NULL;
    Buffer *scratch = &copier->scratch;
    size_t start = scratch->size;
    if (bytes) write_text(scratch, bytes, (size_t)size);
    if (field->pooled)
        buffer_varint(scratch, bytes ? emit_by_content(copier, &copier->plans[field->type->index],
                                                       start, true)
                                     : stand_in_id(copier, field->type, plan->stand_in, 0));
    else if (!bytes)
        buffer_byte(scratch, STRING_NULL);
    Py_XDECREF(answer);
}

// `start` is where the field's struct begins.
static void edit_field(Copier *copier, Cursor *cursor, Cursor start, const Type *type,
                       const FieldPlan *plan) {
    Field element = type->fields[plan->position];
    if (plan->replacement) {
        skip_field(cursor, &element, 1);
        buffer_append(&copier->scratch, plan->replacement, (size_t)plan->replacement_size);
        return;
    }
    Cursor context = {.failed = true};
    if (plan->context >= 0) {
        seek_field(&start, start, type, 0, plan->context);
        context = chunk_text(copier->chunk, &type->fields[plan->context], start);
    }
    size_t count = element.array ? cursor_count(cursor) : 1;
    if (element.array) buffer_varint(&copier->scratch, count);
    element.array = false;
    for (; count > 0 && !cursor->failed; count--) {
        rewrite_text(copier, chunk_text(copier->chunk, &element, *cursor), context, &element, plan);
        skip_field(cursor, &element, 1);
    }
}

static void copy_struct(Copier *copier, Cursor *cursor, const Type *type, Depth depth) {
    if (depth.nesting++ > MAX_READ_NESTING) cursor_fail(cursor);
    Cursor start = *cursor;
    int next = 0;
    for (int at = 0; at < type->field_count && !cursor->failed; at++) {
        const FieldPlan *plan = &copier->plans[type->index].fields[at];
        if (plan->position != next) seek_field(cursor, start, type, next, plan->position);
        if (plan->replacement || plan->rewrite != Py_None)
            edit_field(copier, cursor, start, type, plan);
        else
            copy_field(copier, cursor, &type->fields[plan->position], plan, depth);
        next = plan->position + 1;
    }
    seek_field(cursor, start, type, next, type->field_count);
}

static void copy_value(Copier *copier, Cursor *cursor, const Type *type, Depth depth) {
    if (type->kind == KIND_STRING) {
        copy_string(copier, cursor, type, depth);
    } else if (type->kind == KIND_STRUCT) {
        copy_struct(copier, cursor, type, depth);
    } else {
        const uint8_t *start = cursor->at;
        skip_value(cursor, type, depth.nesting);
        buffer_append(&copier->scratch, start, (size_t)(cursor->at - start));
    }
}

void copy_event(Copier *copier, uint64_t offset, Buffer *events) {
    const Chunk *chunk = copier->chunk;
    Record record = record_at(chunk->view.buf, (size_t)chunk->view.len, offset);
    const Type *type = layout_type_of_id(chunk->layout, record.type_id);
    if (!type) return;
    buffer_varint(&copier->scratch, copier->plans[type->index].new_id);
    copy_value(copier, &record.body, type, (Depth){0, 0});
    if (!record.body.failed) buffer_record(events, &copier->scratch);
    copier->scratch.size = 0;
}

void copy_pinned(Copier *copier, const Type *type, uint64_t key, uint64_t new_id) {
    uint32_t entry = idmap_get(&chunk_pool(copier->chunk, type)->by_key, key);
    uint64_t *slot = entry == ABSENT ? NULL : id_slot(copier, type, entry);
    if (!slot || *slot != UNSEEN) return;
    *slot = new_id + NUMBERED;
    PUSH(Deferred, copier->deferred, type, entry);
}

void copy_deferred(Copier *copier) {
    for (size_t at = 0; at < ITEM_COUNT(Deferred, copier->deferred); at++) {
        Deferred next = ITEMS(Deferred, copier->deferred)[at];
        copy_entry(copier, next.type, next.entry, 0);
    }
    copier->deferred.size = 0;
}
