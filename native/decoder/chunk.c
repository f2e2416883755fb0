#include "decoder/chunk.h"

#include "decoder/objects.h"
#include "decoder/stacks.h"

enum { NS_PER_SECOND = 1000000000, MAX_TEXT_HOPS = 8 };

int64_t clock_span_ns(const Clock *clock, int64_t ticks) {
    int64_t rate = clock->ticks_per_second;
    if (rate == NS_PER_SECOND || ticks == INT64_MIN || ticks == INT64_MAX) return ticks;
    double estimate = (double)ticks * clock->ns_per_tick;
    if (ticks >= 0 && estimate < 0x1p48 && rate <= INT64_MAX / NS_PER_SECOND) {
        // Dividing is slow. This is off by one at most, and the remainder says which way.
        int64_t ns = (int64_t)estimate;
        int64_t left = (int64_t)((uint64_t)ticks * NS_PER_SECOND - (uint64_t)ns * (uint64_t)rate);
        return ns + (left >= rate) - (left < 0);
    }
    int64_t rest = ticks % rate;
    int64_t rest_ns = rate <= INT64_MAX / NS_PER_SECOND
                          ? rest * NS_PER_SECOND / rate
                          : (int64_t)((double)rest / (double)rate * NS_PER_SECOND);
    return (int64_t)((uint64_t)(ticks / rate) * NS_PER_SECOND + (uint64_t)rest_ns);
}

int64_t clock_epoch_ns(const Clock *clock, int64_t ticks) {
    if (ticks == INT64_MIN || ticks == INT64_MAX) return ticks;
    int64_t elapsed = (int64_t)((uint64_t)ticks - (uint64_t)clock->start_ticks);
    return (int64_t)((uint64_t)clock->start_ns + (uint64_t)clock_span_ns(clock, elapsed));
}

void note_malformed(Malformed *malformed, uint64_t offset, uint64_t bytes) {
    if (!malformed->count++) malformed->first_offset = (int64_t)offset;
    malformed->bytes += (int64_t)bytes;
}

// Keeps the entries before the first malformed one. Gives where that begins, or null.
static const uint8_t *index_pools(Chunk *chunk, Cursor body) {
    const uint8_t *data = chunk->view.buf, *intact = body.at;
    read_checkpoint_head(&body);
    for (size_t pools = cursor_count(&body); pools > 0 && !body.failed; pools--) {
        const Type *type = layout_type_of_id(chunk->layout, cursor_varint(&body));
        size_t count = cursor_count(&body);
        if (!type && count) return intact;
        for (; count > 0; count--) {
            Entry entry = {.key = cursor_varint(&body)};
            entry.start = (uint32_t)(body.at - data);
            skip_value(&body, type, 0);
            if (body.failed) return intact;
            intact = body.at;
            entry.end = (uint32_t)(body.at - data);
            Buffer *entries = &chunk->pools[type->index].entries;
            chunk->out_of_memory |= !buffer_append(entries, &entry, sizeof entry);
        }
    }
    return body.failed ? intact : NULL;
}

static bool index_checkpoints(Chunk *chunk) {
    chunk->pools = calloc((size_t)chunk->layout->type_count + 1, sizeof(Pool));
    if (!chunk->pools) return false;
    const uint8_t *data = chunk->view.buf;
    for (size_t at = 0; at < ITEM_COUNT(int64_t, chunk->checkpoints); at++) {
        uint64_t offset = (uint64_t)ITEMS(int64_t, chunk->checkpoints)[at];
        Cursor body = record_at(data, (size_t)chunk->view.len, offset).body;
        const uint8_t *bad = index_pools(chunk, body);
        if (bad)
            note_malformed(&chunk->malformed_checkpoints, (uint64_t)(bad - data),
                           (uint64_t)(body.end - bad));
    }
    return true;
}

static bool map_keys(Pool *pool) {
    size_t count = ITEM_COUNT(Entry, pool->entries);
    if (!idmap_reserve(&pool->by_key, count)) return false;
    // Backwards, so that of two entries with one key the older stays, as in the JDK.
    while (count-- > 0) {
        uint64_t key = ITEMS(Entry, pool->entries)[count].key;
        *idmap_slot(&pool->by_key, key) = (IdSlot){key, ~(uint32_t)count};
    }
    return true;
}

const Pool *chunk_pool(Chunk *chunk, const Type *type) {
    static const Pool empty;
    if (!chunk->pools && !index_checkpoints(chunk)) chunk->out_of_memory = true;
    if (!chunk->pools) return &empty;
    Pool *pool = &chunk->pools[type->index];
    if (!pool->by_key.slots && !map_keys(pool)) chunk->out_of_memory = true;
    return pool;
}

Cursor chunk_constant(Chunk *chunk, const Type *type, uint64_t key) {
    const Pool *pool = chunk_pool(chunk, type);
    uint32_t entry = idmap_get(&pool->by_key, key);
    return entry == ABSENT ? (Cursor){.failed = true} : chunk_entry(chunk, pool, entry);
}

Cursor chunk_text(Chunk *chunk, const Field *field, Cursor cursor) {
    const Type *type = field->type;
    bool pooled = field->pooled;
    for (int hops = 0; hops < MAX_TEXT_HOPS && !field->array && !cursor.failed; hops++) {
        if (pooled) cursor = chunk_constant(chunk, type, cursor_varint(&cursor));
        if (cursor.failed) break;
        if (type->kind == KIND_STRING) {
            Cursor tagged = cursor;
            if (cursor_byte(&cursor) != STRING_POOLED) return tagged;
            pooled = true;
            continue;
        }
        if (type->text_field < 0) break;
        for (int at = 0; at < type->text_field; at++) skip_field(&cursor, &type->fields[at], 1);
        field = &type->fields[type->text_field];
        type = field->type;
        pooled = field->pooled;
    }
    return (Cursor){.failed = true};
}

static PyObject *chunk_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    Chunk *chunk = (Chunk *)PyType_GenericAlloc(type, 0);
    if (!chunk) return NULL;
    Layout *layout;
    Column checkpoints, spans;
    long long start_ns, start_ticks, rate;
    if (!PyArg_ParseTuple(args, "y*O!O&O&(LLL)", &chunk->view, layout_type, &layout,
                          column_converter, &checkpoints, column_converter, &spans, &start_ns,
                          &start_ticks, &rate)) {
        Py_DECREF(chunk);
        return NULL;
    }
    chunk->layout = (Layout *)Py_NewRef((PyObject *)layout);
    chunk->clock =
        (Clock){start_ns, start_ticks, rate, rate > 0 ? NS_PER_SECOND / (double)rate : 0};
    bool copied =
        buffer_append(&chunk->checkpoints, checkpoints.values, (size_t)checkpoints.view.len) &&
        buffer_append(&chunk->spans, spans.values, (size_t)spans.view.len);
    PyBuffer_Release(&checkpoints.view);
    PyBuffer_Release(&spans.view);
    if (copied && rate > 0) return (PyObject *)chunk;
    Py_DECREF(chunk);
    return copied ? PyErr_Format(PyExc_ValueError, "the tick rate is %lld", rate) : raise_failure();
}

static void chunk_dealloc(PyObject *self) {
    Chunk *chunk = (Chunk *)self;
    for (uint32_t at = 0; chunk->pools && at <= chunk->layout->type_count; at++) {
        buffer_free(&chunk->pools[at].entries);
        idmap_free(&chunk->pools[at].by_key);
    }
    free(chunk->pools);
    stacks_free(chunk->stacks);
    buffer_free(&chunk->checkpoints);
    buffer_free(&chunk->spans);
    PyBuffer_Release(&chunk->view);
    Py_XDECREF((PyObject *)chunk->layout);
    free_instance(self);
}

static PyObject *chunk_get_constant(PyObject *self, PyObject *args) {
    Chunk *chunk = (Chunk *)self;
    unsigned long long type_id, key;
    if (!PyArg_ParseTuple(args, "KK", &type_id, &key)) return NULL;
    const Type *type = layout_require_type(chunk->layout, type_id);
    if (!type) return NULL;
    Cursor cursor = chunk_constant(chunk, type, key);
    if (chunk->out_of_memory) return PyErr_NoMemory();
    return cursor.failed ? Py_NewRef(Py_None) : value_object(chunk, &cursor, type, 0);
}

static PyObject *chunk_get_entry(PyObject *self, PyObject *args) {
    Chunk *chunk = (Chunk *)self;
    unsigned long long type_id;
    unsigned position;
    if (!PyArg_ParseTuple(args, "KI", &type_id, &position)) return NULL;
    const Type *type = layout_require_type(chunk->layout, type_id);
    if (!type) return NULL;
    const Pool *pool = chunk_pool(chunk, type);
    if (position >= ITEM_COUNT(Entry, pool->entries)) Py_RETURN_NONE;
    Cursor cursor = chunk_entry(chunk, pool, position);
    return value_object(chunk, &cursor, type, 0);
}

static PyObject *chunk_get_keys(PyObject *self, PyObject *args) {
    Chunk *chunk = (Chunk *)self;
    unsigned long long type_id;
    if (!PyArg_ParseTuple(args, "K", &type_id)) return NULL;
    const Type *type = layout_require_type(chunk->layout, type_id);
    if (!type) return NULL;
    const Pool *pool = chunk_pool(chunk, type);
    Buffer keys = {.failed = chunk->out_of_memory};
    for (size_t at = 0; at < ITEM_COUNT(Entry, pool->entries); at++)
        PUSH(uint64_t, keys, ITEMS(Entry, pool->entries)[at].key);
    return take_bytes(&keys);
}

static PyObject *chunk_get_event(PyObject *self, PyObject *offset_object) {
    Chunk *chunk = (Chunk *)self;
    uint64_t offset = PyLong_AsUnsignedLongLong(offset_object);
    if (PyErr_Occurred()) return NULL;
    Record record = record_at(chunk->view.buf, (size_t)chunk->view.len, offset);
    const Type *type = layout_require_type(chunk->layout, record.type_id);
    if (!type) return NULL;
    PyObject *values = value_object(chunk, &record.body, type, 0);
    return Py_BuildValue("KN", (unsigned long long)record.type_id, values);
}

PyObject *malformed_object(const Malformed *malformed) {
    return Py_BuildValue("LLL", (long long)malformed->count, (long long)malformed->first_offset,
                         (long long)malformed->bytes);
}

static PyObject *chunk_get_faults(PyObject *self, PyObject *Py_UNUSED(args)) {
    Chunk *chunk = (Chunk *)self;
    return Py_BuildValue("NNL", malformed_object(&chunk->malformed_events),
                         malformed_object(&chunk->malformed_checkpoints),
                         (long long)chunk->unresolved_stacks);
}

static PyObject *chunk_index(PyObject *self, PyObject *Py_UNUSED(args)) {
    Chunk *chunk = (Chunk *)self;
    if (!chunk->pools && !index_checkpoints(chunk)) chunk->out_of_memory = true;
    return chunk->out_of_memory ? PyErr_NoMemory() : Py_NewRef(Py_None);
}

static PyObject *chunk_get_span_ns(PyObject *self, PyObject *ticks_object) {
    int64_t ticks = PyLong_AsLongLong(ticks_object);
    return PyErr_Occurred() ? NULL
                            : PyLong_FromLongLong(clock_span_ns(&((Chunk *)self)->clock, ticks));
}

static PyObject *chunk_get_epoch_ns(PyObject *self, PyObject *ticks_object) {
    int64_t ticks = PyLong_AsLongLong(ticks_object);
    return PyErr_Occurred() ? NULL
                            : PyLong_FromLongLong(clock_epoch_ns(&((Chunk *)self)->clock, ticks));
}

static PyMethodDef chunk_methods[] = {
    {"constant", chunk_get_constant, METH_VARARGS, NULL},
    {"entry", chunk_get_entry, METH_VARARGS, NULL},
    {"keys", chunk_get_keys, METH_VARARGS, NULL},
    {"event", chunk_get_event, METH_O, NULL},
    {"faults", chunk_get_faults, METH_NOARGS, NULL},
    {"index", chunk_index, METH_NOARGS, NULL},
    {"span_ns", chunk_get_span_ns, METH_O, NULL},
    {"epoch_ns", chunk_get_epoch_ns, METH_O, NULL},
    {0},
};
static PyType_Slot chunk_slots[] = {
    {Py_tp_new, chunk_new}, {Py_tp_dealloc, chunk_dealloc}, {Py_tp_methods, chunk_methods}, {0}};
PyType_Spec chunk_spec = {"jfrtool.formats._decoder.Chunk", sizeof(Chunk), 0, 0, chunk_slots};
