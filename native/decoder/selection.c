#include "decoder/selection.h"

#include "decoder/stacks.h"

enum { BATCH_ROWS = 8192, GROUP_ROWS = 32 };
enum { OFFSETS, TIMES, NODES, THREADS, WEIGHTS, KEYS, BATCH_COLUMNS };

// Python's `Leaf` has the same order.
typedef enum { LEAF_CLASS, LEAF_METHOD, LEAF_METHOD_UNLESS_TOP } Leaf;

// The largest weight of one event: every integer up to it is exact as a double.
#define MAX_WEIGHT 9007199254740992.0

// A Python function from a pool key to a number, asked once a key. A negative answer drops the
// event.
typedef struct {
    PyObject *function;
    IdMap answers;       // each plus one
    uint64_t last_key;   // events come in runs from one thread
    int64_t last_answer; // to that key, plus one; 0 if there is none, or it dropped the event
} Question;

typedef struct {
    int64_t number, first_ns, last_ns;
} Window;

// The same as Python's `Query`. Field positions are -1 where they do not apply.
typedef struct {
    const Type *type;
    int time, thread, gate, stack, leaf, factor, second_factor, fallback, key;
    int leaf_kind, resolves_stack;
    double scale;
    Question thread_number, gate_answer, window_number;
    const char *windows; // of Window, which may be unaligned
    size_t window_count;
} Query;

typedef struct {
    PyObject ob_base;
    Chunk *chunk;
    FrameTable *table; // null if no query resolves stacks
    PyObject *description;
    Buffer queries; // of Query
    IdMap query_of_type_id;
    uint64_t last_type_id; // events come in runs of one type
    Query *last_query;     // null if that type is not asked for
    long long from_ns, to_ns;
    unsigned required_marks;

    bool resolves_stacks;
    const Type *trace_type;
    Slot *slots;
    size_t span; // the position in the chunk
    size_t offset;
} Selection;

static int64_t answer_to(Question *question, uint64_t key) {
    uint32_t known = idmap_get(&question->answers, key);
    if (known != ABSENT) return (int64_t)known - 1;
    PyObject *object = PyObject_CallFunction(question->function, "K", (unsigned long long)key);
    int64_t answer = object ? PyLong_AsLong(object) : -1;
    Py_XDECREF(object);
    if (answer < 0) answer = -1;
    if (!idmap_put(&question->answers, key, (uint32_t)(answer + 1))) raise_failure();
    return PyErr_Occurred() ? -2 : answer;
}

static inline int64_t ask(Question *question, const Slot *slots, int position) {
    if (question->function == Py_None) return 0;
    uint64_t key = varint_at(slots, position);
    if (question->last_answer > 0 && key == question->last_key) return question->last_answer - 1;
    int64_t answer = answer_to(question, key);
    question->last_key = key;
    question->last_answer = answer + 1;
    return answer;
}

static inline double number_at(const Selection *selection, const Query *query, int position) {
    const Field *field = &query->type->fields[position];
    const Slot *slot = &selection->slots[position];
    if (field->ticks) return (double)clock_span_ns(&selection->chunk->clock, (int64_t)slot->varint);
    if (field->is_varint) return (double)narrow_integer(field->type->kind, slot->varint);
    Cursor cursor = chunk_cursor(selection->chunk, slot->start);
    return field->type->kind == KIND_BYTE ? (int8_t)cursor_byte(&cursor)
                                          : read_floating(&cursor, field->type->kind);
}

static int64_t weigh(const Selection *selection, const Query *query) {
    double weight = query->factor < 0 ? 1 : number_at(selection, query, query->factor);
    if (weight == 0 && query->fallback >= 0) weight = number_at(selection, query, query->fallback);
    if (query->second_factor >= 0) weight *= number_at(selection, query, query->second_factor);
    weight *= query->scale;
    // Written so that NaN becomes zero.
    return weight > 0 ? (int64_t)(weight < MAX_WEIGHT ? weight + 0.5 : MAX_WEIGHT) : 0;
}

// An event whose stack is yet to be resolved.
typedef struct {
    int64_t values[BATCH_COLUMNS];
    const Query *query;
    uint64_t stack_key, leaf_key;
    Trace *trace;
} Row;

static Marked resolve_stack(Stacks *stacks, const Row *row) {
    const Query *query = row->query;
    Trace *trace = row->trace;
    if (!trace->node.id) stacks_resolve(stacks, trace);
    if (query->leaf < 0 || trace->node.id == ABSENT) return trace->node;
    if (query->leaf_kind == LEAF_CLASS)
        return stacks_add_class(stacks, trace, query->type->fields[query->leaf].type,
                                row->leaf_key);
    return stacks_add_method(stacks, trace, row->leaf_key,
                             query->leaf_kind == LEAF_METHOD_UNLESS_TOP);
}

typedef enum { KEPT, DROPPED, ERROR } Verdict;

static Verdict check_windows(Query *query, const Slot *slots, int64_t time_ns) {
    int64_t number = ask(&query->window_number, slots, query->thread);
    if (number < 0) return number == -1 ? DROPPED : ERROR;
    for (size_t low = 0, high = query->window_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        Window window;
        memcpy(&window, query->windows + middle * sizeof window, sizeof window);
        if (window.number < number || (window.number == number && window.last_ns < time_ns))
            low = middle + 1;
        else if (window.number > number || window.first_ns > time_ns)
            high = middle;
        else
            return KEPT;
    }
    return DROPPED;
}

static Verdict read_row(Selection *selection, Query *query, Row *row) {
    const Slot *slots = selection->slots;
    int64_t *values = row->values;
    values[TIMES] = values[NODES] = 0;
    if (query->time >= 0) {
        values[TIMES] =
            clock_epoch_ns(&selection->chunk->clock, (int64_t)slots[query->time].varint);
        if (values[TIMES] < selection->from_ns || values[TIMES] > selection->to_ns) return DROPPED;
    }
    if (query->windows) {
        Verdict verdict = check_windows(query, slots, values[TIMES]);
        if (verdict != KEPT) return verdict;
    }
    int64_t answer = ask(&query->gate_answer, slots, query->gate);
    if (answer >= 0) answer = values[THREADS] = ask(&query->thread_number, slots, query->thread);
    if (answer < 0) return answer == -1 ? DROPPED : ERROR;
    values[WEIGHTS] = weigh(selection, query);
    values[KEYS] = (int64_t)varint_at(slots, query->key);
    row->query = query;
    row->stack_key = varint_at(slots, query->stack);
    row->leaf_key = varint_at(slots, query->leaf);
    if (query->resolves_stack)
        idmap_prefetch(&selection->chunk->stacks->trace_pool->by_key, row->stack_key);
    return KEPT;
}

// The usual event is only varints, and far enough from the chunk's end to check bounds once.
static bool read_usual_slots(const Chunk *chunk, Cursor body, const Type *type, Slot *slots) {
    Cursor rest = chunk_cursor(chunk, body.at);
    if (type->kind != KIND_STRUCT || !type->varints ||
        cursor_left(&rest) < (size_t)LONGEST_VARINT * type->varints)
        return false;
    const uint8_t *at = body.at;
    for (const Slot *end = slots + type->varints; slots < end; slots++) {
        slots->start = at;
        slots->varint = unchecked_varint(&at);
    }
    return at <= body.end;
}

static void switch_type(Selection *selection, uint64_t type_id) {
    uint32_t index = idmap_get(&selection->query_of_type_id, type_id);
    selection->last_type_id = type_id;
    selection->last_query = index == ABSENT ? NULL : &ITEMS(Query, selection->queries)[index];
}

static Verdict read_record(Selection *selection, size_t span_end, Row *row) {
    Chunk *chunk = selection->chunk;
    size_t offset = selection->offset;
    Record record = record_at(chunk->view.buf, span_end, offset);
    // Within a span, only a final pad can overrun.
    selection->offset = record.body.failed ? span_end : offset + (size_t)record.size;
    if (record.type_id != selection->last_type_id) switch_type(selection, record.type_id);
    Query *query = selection->last_query;
    if (!query || record.body.failed) return DROPPED;
    if (!read_usual_slots(chunk, record.body, query->type, selection->slots)) {
        Cursor body = record.body;
        read_slots(&body, query->type, selection->slots);
        if (body.failed) {
            note_malformed(&chunk->malformed_events, offset, record.size);
            return DROPPED;
        }
    }
    row->values[OFFSETS] = (int64_t)offset;
    return read_row(selection, query, row);
}

// The end of the span that holds the next record, or 0 after the last.
static size_t find_next_record(Selection *selection) {
    const Chunk *chunk = selection->chunk;
    const uint64_t *spans = ITEMS(uint64_t, chunk->spans);
    for (; selection->span + 1 < ITEM_COUNT(uint64_t, chunk->spans); selection->span += 2) {
        uint64_t start = spans[selection->span], end = spans[selection->span + 1];
        if (selection->offset < start) selection->offset = (size_t)start;
        if (selection->offset < end && end <= (uint64_t)chunk->view.len) return (size_t)end;
    }
    return 0;
}

// Each step is taken for all the rows at once, as the wait for memory is most of its cost.
static bool add_rows(Selection *selection, Row *rows, size_t count, Buffer *columns) {
    Stacks *stacks = selection->chunk->stacks;
    const Row *end = rows + count;
    for (Row *row = rows; row < end; row++)
        row->trace = row->query->resolves_stack ? stacks_find(stacks, row->stack_key) : NULL;
    for (const Row *row = rows; row < end; row++)
        if (row->trace && !row->trace->node.id) stacks_prefetch_frames(stacks, row->trace);
    size_t kept = ITEM_COUNT(int64_t, columns[0]);
    int64_t *values[BATCH_COLUMNS];
    for (int at = 0; at < BATCH_COLUMNS; at++) values[at] = ITEMS(int64_t, columns[at]);
    for (Row *row = rows; row < end; row++) {
        if (row->trace) {
            Marked node = resolve_stack(stacks, row);
            if (node.id == ABSENT) return false;
            if (node.marks != selection->required_marks) continue;
            row->values[NODES] = node.id;
        }
        for (int at = 0; at < BATCH_COLUMNS; at++) values[at][kept] = row->values[at];
        kept++;
    }
    for (int at = 0; at < BATCH_COLUMNS; at++) columns[at].size = kept * sizeof(int64_t);
    return true;
}

static bool fill_batch(Selection *selection, Buffer *columns) {
    if (selection->resolves_stacks &&
        !stacks_prepare(selection->chunk, selection->table, selection->trace_type))
        return false;
    for (int at = 0; at < BATCH_COLUMNS; at++)
        if (!buffer_reserve(&columns[at], BATCH_ROWS * sizeof(int64_t))) return false;
    size_t span_end = 1;
    while (span_end && ITEM_COUNT(int64_t, columns[0]) + GROUP_ROWS <= BATCH_ROWS) {
        Row rows[GROUP_ROWS];
        size_t count = 0;
        span_end = find_next_record(selection);
        while (count < GROUP_ROWS && selection->offset < span_end) {
            Verdict verdict = read_record(selection, span_end, &rows[count]);
            if (verdict == ERROR) return false;
            count += verdict == KEPT;
        }
        if (!add_rows(selection, rows, count, columns)) return false;
    }
    return !selection->chunk->out_of_memory;
}

static PyObject *selection_next(PyObject *self) {
    Buffer columns[BATCH_COLUMNS] = {{0}};
    if (!fill_batch((Selection *)self, columns)) raise_failure();
    bool is_empty = !columns[0].size;
    PyObject *batch = take_columns(columns, BATCH_COLUMNS);
    if (is_empty) Py_CLEAR(batch);
    return batch;
}

static bool parse_query(const Layout *layout, PyObject *description, Query *query, uint64_t *id) {
    unsigned long long type_id;
    PyObject *windows;
    if (!PyArg_ParseTuple(description, "KiiOiOpiiiiiidiOS", &type_id, &query->time, &query->thread,
                          &query->thread_number.function, &query->gate,
                          &query->gate_answer.function, &query->resolves_stack, &query->stack,
                          &query->leaf, &query->leaf_kind, &query->factor, &query->second_factor,
                          &query->fallback, &query->scale, &query->key,
                          &query->window_number.function, &windows))
        return false;
    if (query->window_number.function != Py_None) query->windows = PyBytes_AsString(windows);
    query->window_count = (size_t)PyBytes_Size(windows) / sizeof(Window);
    *id = type_id;
    query->type = layout_require_type(layout, type_id);
    if (!query->type) return false;
    const int positions[] = {query->time,   query->thread,        query->gate,
                             query->stack,  query->leaf,          query->key,
                             query->factor, query->second_factor, query->fallback};
    for (size_t at = 0; at < sizeof positions / sizeof *positions; at++) {
        if (positions[at] < query->type->field_count) continue;
        PyErr_SetString(PyExc_IndexError, "a query names a field that does not exist");
        return false;
    }
    return true;
}

static bool prepare(Selection *selection) {
    const Layout *layout = selection->chunk->layout;
    for (Py_ssize_t at = 0; at < PyTuple_Size(selection->description); at++) {
        Query query = {0};
        uint64_t type_id;
        if (!parse_query(layout, PyTuple_GetItem(selection->description, at), &query, &type_id) ||
            !buffer_append(&selection->queries, &query, sizeof query) ||
            !idmap_put(&selection->query_of_type_id, type_id, (uint32_t)at))
            return false;
        selection->resolves_stacks |= query.resolves_stack;
        if (query.resolves_stack && query.stack >= 0)
            selection->trace_type = query.type->fields[query.stack].type;
    }
    switch_type(selection, 0);
    selection->slots = calloc((size_t)layout->most_fields + 1, sizeof(Slot));
    if (selection->table || !selection->resolves_stacks) return selection->slots;
    PyErr_SetString(PyExc_TypeError, "resolving stacks needs a FrameTable");
    return false;
}

static PyObject *selection_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *chunk, *queries, *table;
    long long from_ns, to_ns;
    int needs_included;
    if (!PyArg_ParseTuple(args, "O!O!OLLp", chunk_type, &chunk, &PyTuple_Type, &queries, &table,
                          &from_ns, &to_ns, &needs_included))
        return NULL;
    Selection *selection = (Selection *)PyType_GenericAlloc(type, 0);
    if (!selection) return NULL;
    selection->chunk = (Chunk *)Py_NewRef(chunk);
    selection->description = Py_NewRef(queries);
    if (Py_IS_TYPE(table, frame_table_type)) selection->table = (FrameTable *)Py_NewRef(table);
    selection->from_ns = from_ns;
    selection->to_ns = to_ns;
    selection->required_marks = needs_included ? MARK_INCLUDED : 0;
    if (prepare(selection)) return (PyObject *)selection;
    Py_DECREF(selection);
    return raise_failure();
}

static void selection_dealloc(PyObject *self) {
    Selection *selection = (Selection *)self;
    for (size_t at = 0; at < ITEM_COUNT(Query, selection->queries); at++) {
        idmap_free(&ITEMS(Query, selection->queries)[at].thread_number.answers);
        idmap_free(&ITEMS(Query, selection->queries)[at].gate_answer.answers);
        idmap_free(&ITEMS(Query, selection->queries)[at].window_number.answers);
    }
    buffer_free(&selection->queries);
    idmap_free(&selection->query_of_type_id);
    free(selection->slots);
    Py_XDECREF((PyObject *)selection->chunk);
    Py_XDECREF((PyObject *)selection->table);
    Py_XDECREF(selection->description);
    free_instance(self);
}

static PyType_Slot selection_slots[] = {{Py_tp_new, selection_new},
                                        {Py_tp_dealloc, selection_dealloc},
                                        {Py_tp_iter, PyObject_SelfIter},
                                        {Py_tp_iternext, selection_next},
                                        {0}};
PyType_Spec selection_spec = {"jfrtool.formats._decoder.Selection", sizeof(Selection), 0, 0,
                              selection_slots};
