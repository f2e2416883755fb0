#include "decoder/legacy.h"

#include <inttypes.h>
#include <stdio.h>

enum { OLD_HEADER_SIZE = 16, OLD_RECORD_HEAD = 8 };

// The struct being rewritten. References in it are to the definitions in force at `ticks`.
typedef struct {
    int64_t ticks;
    uint64_t old_key, new_key;
    const OldPool *pool;
    int depth;
} Place;

static const Shape *shape_at(const Translator *translator, int index) {
    return &ITEMS(Shape, translator->shapes)[index];
}

static int width_of(DataType type) {
    static const int widths[DATA_STRUCT + 1] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
    return widths[type];
}

static size_t read_count(Cursor *cursor, int width) {
    uint64_t count = cursor_big_endian(cursor, width);
    if (count > cursor_left(cursor)) cursor_fail(cursor);
    return cursor->failed ? 0 : (size_t)count;
}

static uint64_t read_integer(Cursor *cursor, DataType type) {
    uint64_t bits = cursor_big_endian(cursor, width_of(type));
    if (type == DATA_I16) return (uint64_t)(int16_t)bits;
    return type == DATA_I32 ? (uint64_t)(int32_t)bits : bits;
}

static void skip_shape(const Translator *translator, Cursor *cursor, int shape, int depth);

static void skip_source(const Translator *translator, Cursor *cursor, Source source, int depth) {
    for (size_t n = source.is_array ? read_count(cursor, 4) : 1; n > 0 && !cursor->failed; n--) {
        if (source.type == DATA_STRUCT)
            skip_shape(translator, cursor, source.target, depth + 1);
        else if (source.type == DATA_UTF8)
            cursor_skip(cursor, read_count(cursor, 2));
        else if (source.type == DATA_UTF16)
            cursor_skip(cursor, 2 * (uint64_t)read_count(cursor, 4));
        else
            cursor_skip(cursor, (uint64_t)width_of(source.type));
    }
}

static void skip_shape(const Translator *translator, Cursor *cursor, int shape, int depth) {
    const Buffer *sources = &shape_at(translator, shape)->sources;
    if (depth > MAX_NESTING) cursor_fail(cursor);
    for (size_t at = 0; at < ITEM_COUNT(Source, *sources) && !cursor->failed; at++)
        skip_source(translator, cursor, ITEMS(Source, *sources)[at], depth);
}

static int compare_definitions(const void *left, const void *right) {
    const Definition *a = left, *b = right;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    if (a->ticks != b->ticks) return a->ticks < b->ticks ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

// The key's earliest definition at or after that time, or else its last. Null if it has none.
static const Definition *look_up(const Buffer *list, uint64_t key, int64_t ticks) {
    const Definition *all = ITEMS(Definition, *list);
    size_t count = ITEM_COUNT(Definition, *list), low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].key < key || (all[middle].key == key && all[middle].ticks < ticks))
            low = middle + 1;
        else
            high = middle;
    }
    if (low < count && all[low].key == key) return &all[low];
    return low && all[low - 1].key == key ? &all[low - 1] : NULL;
}

static Cursor value_cursor(const Translator *translator, const uint8_t *value) {
    return (Cursor){value, translator->records.end, false};
}

static uint64_t aliased_key(const Translator *translator, const OldPool *pool, const uint8_t *at) {
    Cursor cursor = value_cursor(translator, at);
    DataType type = ITEMS(OldPool, translator->pools)[pool->alias_of].key_type;
    return cursor_big_endian(&cursor, width_of(type));
}

static uint64_t new_key(const Translator *translator, int pool_index, uint64_t key, int64_t ticks) {
    const OldPool *pool = &ITEMS(OldPool, translator->pools)[pool_index];
    const Definition *found = look_up(&pool->definitions, key, ticks);
    if (pool->alias_of >= 0) {
        if (!found) return 0;
        key = aliased_key(translator, pool, found->value);
        pool = &ITEMS(OldPool, translator->pools)[pool->alias_of];
        found = look_up(&pool->definitions, key, ticks);
    }
    if (found) return (uint64_t)(found - ITEMS(Definition, pool->definitions)) + 1;
    return key ? ITEM_COUNT(Definition, pool->definitions) + 1 : 0; // missing, or null
}

static void write_shape(Translator *translator, Cursor *cursor, int shape, Place place,
                        Buffer *out);

static void write_value(Translator *translator, Cursor *cursor, Source source, Place place,
                        Buffer *out) {
    const uint8_t *start = cursor->at;
    if (source.type == DATA_STRUCT) {
        place.depth++;
        write_shape(translator, cursor, source.target, place, out);
    } else if (source.type == DATA_UTF8 || source.type == DATA_UTF16) {
        bool is_wide = source.type == DATA_UTF16;
        size_t count = read_count(cursor, is_wide ? 4 : 2);
        buffer_byte(out, is_wide ? STRING_UTF16 : STRING_UTF8);
        buffer_varint(out, count);
        while (count-- > 0)
            if (is_wide)
                buffer_varint(out, cursor_big_endian(cursor, 2));
            else
                buffer_byte(out, cursor_byte(cursor));
    } else if (source.target >= 0) {
        uint64_t key = cursor_big_endian(cursor, width_of(source.type));
        buffer_varint(out, new_key(translator, source.target, key, place.ticks));
    } else if (source.type >= DATA_U8 && source.type <= DATA_U64) {
        buffer_varint(out, read_integer(cursor, source.type));
    } else {
        cursor_skip(cursor, (uint64_t)width_of(source.type));
        buffer_append(out, start, (size_t)(cursor->at - start));
    }
}

static void write_as_text(Cursor cursor, DataType type, const Step *step, Buffer *out) {
    char digits[24];
    int64_t number = (int64_t)read_integer(&cursor, type);
    int size = type == DATA_BOOLEAN ? snprintf(digits, sizeof digits, number ? "true" : "false")
                                    : snprintf(digits, sizeof digits, "%" PRId64, number);
    buffer_byte(out, STRING_UTF8);
    buffer_varint(out, (uint64_t)(size + step->literal_size));
    buffer_append(out, digits, (size_t)size);
    buffer_append(out, step->literal, (size_t)step->literal_size);
}

// For the steps that take a field. `first` is where the struct's field positions are in `starts`.
static void write_field(Translator *translator, const Shape *shape, const Step *step, size_t first,
                        Place place, Buffer *out) {
    const uint8_t **starts = ITEMS(const uint8_t *, translator->starts) + first;
    Source source = ITEMS(Source, shape->sources)[step->argument];
    Cursor cursor = value_cursor(translator, starts[step->argument]);
    if (step->action == STEP_AS_TEXT) {
        write_as_text(cursor, source.type, step, out);
    } else if (step->action == STEP_DURATION) {
        buffer_varint(out, (uint64_t)place.ticks - read_integer(&cursor, source.type));
    } else {
        size_t count = source.is_array ? read_count(&cursor, 4) : 1;
        if (source.is_array) buffer_varint(out, count);
        while (count-- > 0) write_value(translator, &cursor, source, place, out);
    }
}

static void write_from_alias(Translator *translator, const Step *step, Place place, Buffer *out) {
    const Definition *alias =
        place.pool ? look_up(&place.pool->aliases, place.old_key, place.ticks) : NULL;
    if (!alias) {
        buffer_append(out, step->literal, (size_t)step->literal_size);
        return;
    }
    Cursor cursor = value_cursor(translator, alias->value);
    write_shape(translator, &cursor, step->argument,
                (Place){.ticks = alias->ticks, .old_key = alias->old_key}, out);
}

// Writes nothing if the struct is malformed.
static void write_shape(Translator *translator, Cursor *cursor, int index, Place place,
                        Buffer *out) {
    const Shape *shape = shape_at(translator, index);
    size_t first = ITEM_COUNT(const uint8_t *, translator->starts);
    for (size_t at = 0; at < ITEM_COUNT(Source, shape->sources) && !cursor->failed; at++) {
        if (!PUSH(const uint8_t *, translator->starts, cursor->at)) cursor_fail(cursor);
        skip_source(translator, cursor, ITEMS(Source, shape->sources)[at], place.depth);
    }
    for (size_t at = 0; at < ITEM_COUNT(Step, shape->steps) && !cursor->failed; at++) {
        const Step *step = &ITEMS(Step, shape->steps)[at];
        if (step->action == STEP_LITERAL)
            buffer_append(out, step->literal, (size_t)step->literal_size);
        else if (step->action == STEP_OLD_KEY || step->action == STEP_NEW_KEY)
            buffer_varint(out, step->action == STEP_OLD_KEY ? place.old_key : place.new_key);
        else if (step->action == STEP_FROM_ALIAS)
            write_from_alias(translator, step, place, out);
        else
            write_field(translator, shape, step, first, place, out);
    }
    translator->starts.size = first * sizeof(const uint8_t *);
}

// Keeps the definitions before the first malformed one.
static bool index_checkpoint(Translator *translator, Cursor body) {
    int64_t ticks = (int64_t)cursor_big_endian(&body, 8);
    cursor_skip(&body, 8); // the previous checkpoint
    while (cursor_left(&body) > 0) {
        uint32_t index = idmap_get(&translator->pool_of_id, cursor_big_endian(&body, 4));
        size_t count = read_count(&body, 4);
        if (count && index == ABSENT) return false;
        for (; count > 0; count--) {
            OldPool *pool = &ITEMS(OldPool, translator->pools)[index];
            uint64_t key = cursor_big_endian(&body, width_of(pool->key_type));
            Definition definition = {key, ticks, body.at, key};
            skip_shape(translator, &body, pool->shape, 0);
            if (body.failed) return false;
            translator->out_of_memory |=
                !buffer_append(&pool->definitions, &definition, sizeof definition);
        }
    }
    return !body.failed;
}

static bool write_event(Translator *translator, uint64_t id, Cursor body, Buffer *events) {
    uint32_t at = idmap_get(&translator->first_new_event, id);
    const Target *targets = ITEMS(Target, translator->new_events);
    size_t count = ITEM_COUNT(Target, translator->new_events);
    Cursor end_time = body;
    Place place = {.ticks = (int64_t)cursor_big_endian(&end_time, 8)};
    Buffer content = {0};
    bool is_whole = at != ABSENT;
    for (; is_whole && at < count && (uint64_t)targets[at].source == id; at++) {
        Cursor cursor = body;
        content.size = 0;
        buffer_varint(&content, targets[at].type_id);
        write_shape(translator, &cursor, targets[at].shape, place, &content);
        is_whole = !cursor.failed;
        if (is_whole) buffer_record(events, &content);
    }
    buffer_free(&content);
    return is_whole;
}

// Reads the checkpoints if `events` is null, and else the events.
static void walk_records(Translator *translator, Buffer *events) {
    const uint8_t *data = translator->records.at;
    size_t size = cursor_left(&translator->records), offset = OLD_HEADER_SIZE, landmark = 0;
    while (offset < size) {
        const Column *marks = &translator->landmarks;
        while (landmark < marks->count && (uint64_t)marks->values[landmark] <= offset) landmark++;
        size_t limit = landmark < marks->count ? (size_t)marks->values[landmark] : size;
        Cursor body = cursor_at(data, limit < size ? limit : size, offset);
        uint64_t room = cursor_left(&body), record_size = cursor_big_endian(&body, 4);
        uint64_t id = cursor_big_endian(&body, 4);
        bool is_good;
        if (record_size < OLD_RECORD_HEAD || record_size > room) {
            record_size = room;
            is_good = !events; // counted once
        } else {
            body.end = data + offset + record_size;
            is_good = id == RECORD_CHECKPOINT
                          ? events || index_checkpoint(translator, body)
                          : !events || write_event(translator, id, body, events);
        }
        if (!is_good) note_malformed(&translator->malformed, offset, record_size);
        offset += (size_t)record_size;
    }
}

static void sort_definitions(Buffer *list) {
    if (list->size)
        qsort(list->data, ITEM_COUNT(Definition, *list), sizeof(Definition), compare_definitions);
}

static void sort_pools(Translator *translator) {
    OldPool *pools = ITEMS(OldPool, translator->pools);
    size_t count = ITEM_COUNT(OldPool, translator->pools);
    for (size_t at = 0; at < count; at++) {
        OldPool *pool = &pools[at];
        sort_definitions(&pool->definitions);
        // An alias pool whose shape writes nothing only redirects references.
        if (pool->alias_of < 0 || !shape_at(translator, pool->shape)->steps.size) continue;
        for (size_t entry = 0; entry < ITEM_COUNT(Definition, pool->definitions); entry++) {
            Definition alias = ITEMS(Definition, pool->definitions)[entry];
            alias.key = aliased_key(translator, pool, alias.value);
            translator->out_of_memory |=
                !buffer_append(&pools[pool->alias_of].aliases, &alias, sizeof alias);
        }
    }
    for (size_t at = 0; at < count; at++) sort_definitions(&pools[at].aliases);
}

static void write_pool(Translator *translator, const Target *target, Buffer *out) {
    const OldPool *pool = &ITEMS(OldPool, translator->pools)[target->source];
    size_t count = ITEM_COUNT(Definition, pool->definitions);
    buffer_varint(out, target->type_id);
    buffer_varint(out, count);
    for (size_t at = 0; at < count; at++) {
        const Definition *entry = &ITEMS(Definition, pool->definitions)[at];
        Cursor cursor = value_cursor(translator, entry->value);
        buffer_varint(out, at + 1);
        write_shape(translator, &cursor, target->shape,
                    (Place){entry->ticks, entry->key, at + 1, pool, 0}, out);
    }
}

void translate_records(Translator *translator, Buffer *events, Buffer *checkpoint) {
    walk_records(translator, NULL);
    sort_pools(translator);
    walk_records(translator, events);
    Buffer content = {0};
    size_t count = ITEM_COUNT(Target, translator->new_pools);
    write_checkpoint_head(&content, 0, count);
    for (size_t at = 0; at < count; at++)
        write_pool(translator, &ITEMS(Target, translator->new_pools)[at], &content);
    buffer_record(checkpoint, &content);
    buffer_free(&content);
    checkpoint->failed |= translator->out_of_memory || translator->starts.failed;
}
