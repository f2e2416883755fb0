// Adds up events by node, thread and time bucket.
//
// A bucket is 2^shift ns wide and aligned to the epoch, and doubles in width whenever there are
// too many. So the result does not depend on the order of the events, and tallies can be added.
#include "decoder/tally.h"

#include "decoder/tables.h"

// Past MANY_CELLS, buckets also double until FEW_BUCKETS are left.
enum { MAX_BUCKETS = 512, FEW_BUCKETS = 64, MANY_CELLS = 50000, WIDEST_SHIFT = 63 };
enum { NODES, THREADS, TIMES, WEIGHTS, COUNTS, TALLY_COLUMNS };

// What one thread did at one node.
typedef struct {
    uint32_t node, thread;
    uint32_t recent_cell; // events come roughly in time order, so a search starts here
} Series;

typedef struct {
    uint32_t series;
    uint32_t neighbours[2]; // the series' cells before and after this in time
    int64_t bucket, weight, count;
} Cell;

typedef struct {
    PyObject ob_base;
    Buffer series, cells;
    Buffer first_series; // by node; most nodes have one thread, which then needs no hashing
    IdMap series_of_key;
    int shift;
    int64_t earliest_ns, latest_ns, total;
} Tally;

static inline bool add_cell(Tally *tally, Cell added) {
    uint32_t *recent = &ITEMS(Series, tally->series)[added.series].recent_cell;
    Cell *cells = ITEMS(Cell, tally->cells);
    uint32_t at = *recent, passed = ABSENT;
    bool is_later = at != ABSENT && added.bucket > cells[at].bucket;
    for (; at != ABSENT; passed = at, at = cells[at].neighbours[is_later]) {
        if (cells[at].bucket == added.bucket) {
            cells[at].weight += added.weight;
            cells[at].count += added.count;
            *recent = at;
            return true;
        }
        if ((added.bucket > cells[at].bucket) != is_later) break;
    }
    uint32_t index = (uint32_t)ITEM_COUNT(Cell, tally->cells);
    if (index == ABSENT || !buffer_reserve(&tally->cells, sizeof added)) return false;
    tally->cells.size += sizeof added;
    cells = ITEMS(Cell, tally->cells);
    cells[index] = (Cell){added.series,
                          {is_later ? passed : at, is_later ? at : passed},
                          added.bucket,
                          added.weight,
                          added.count};
    if (passed != ABSENT) cells[passed].neighbours[is_later] = index;
    if (at != ABSENT) cells[at].neighbours[!is_later] = index;
    *recent = index;
    return true;
}

// In place: the cells that are kept never overtake the one being read.
static bool widen(Tally *tally) {
    size_t count = ITEM_COUNT(Cell, tally->cells);
    tally->shift++;
    tally->cells.size = 0;
    for (size_t at = 0; at < ITEM_COUNT(Series, tally->series); at++)
        ITEMS(Series, tally->series)[at].recent_cell = ABSENT;
    for (size_t at = 0; at < count; at++) {
        Cell cell = ITEMS(Cell, tally->cells)[at];
        cell.bucket >>= 1;
        if (!add_cell(tally, cell)) return false;
    }
    return true;
}

static bool is_too_fine(const Tally *tally) {
    int64_t spread = (tally->latest_ns >> tally->shift) - (tally->earliest_ns >> tally->shift);
    return spread >= (ITEM_COUNT(Cell, tally->cells) > MANY_CELLS ? FEW_BUCKETS : MAX_BUCKETS);
}

static bool fit(Tally *tally) {
    while (is_too_fine(tally))
        if (!widen(tally)) return false;
    return true;
}

static uint32_t find_series(Tally *tally, uint32_t node, uint32_t thread) {
    Buffer *firsts = &tally->first_series;
    if (ITEM_COUNT(uint32_t, *firsts) <= node) {
        size_t more = ((size_t)node + 1) * sizeof(uint32_t) - firsts->size;
        if (!buffer_reserve(firsts, more)) return ABSENT;
        memset(firsts->data + firsts->size, 0xff, more); // ABSENT
        firsts->size += more;
    }
    uint32_t *first = &ITEMS(uint32_t, *firsts)[node];
    if (*first != ABSENT && ITEMS(Series, tally->series)[*first].thread == thread) return *first;
    uint64_t key = (uint64_t)node << 32 | thread;
    uint32_t series = *first == ABSENT ? ABSENT : idmap_get(&tally->series_of_key, key);
    if (series != ABSENT) return series;
    series = (uint32_t)ITEM_COUNT(Series, tally->series);
    if (!PUSH(Series, tally->series, node, thread, ABSENT)) return ABSENT;
    if (*first == ABSENT) return *first = series;
    return idmap_put(&tally->series_of_key, key, series) ? series : ABSENT;
}

// A row leads through three tables, so each is asked for a few rows before it is needed.
static void prefetch_rows(const Tally *tally, const Column *nodes, size_t row) {
    enum { LEAD = 6 };
    const uint32_t *first = ITEMS(uint32_t, tally->first_series);
    size_t known = ITEM_COUNT(uint32_t, tally->first_series);
    if (row + (size_t)3 * LEAD >= nodes->count) return;
    uint64_t near = (uint64_t)nodes->values[row + LEAD],
             middle = (uint64_t)nodes->values[row + (size_t)2 * LEAD],
             far = (uint64_t)nodes->values[row + (size_t)3 * LEAD];
    if (far < known) PREFETCH(&first[far]);
    if (middle < known && first[middle] != ABSENT)
        PREFETCH(&ITEMS(Series, tally->series)[first[middle]]);
    if (near >= known || first[near] == ABSENT) return;
    uint32_t cell = ITEMS(Series, tally->series)[first[near]].recent_cell;
    if (cell == ABSENT) return;
    // A cell may lie across two cache lines.
    PREFETCH(&ITEMS(Cell, tally->cells)[cell].bucket);
    PREFETCH(&ITEMS(Cell, tally->cells)[cell].count);
}

static int64_t since_epoch(int64_t time_ns) {
    return time_ns < 0 ? 0 : time_ns;
}

// Takes in the rows' total and times, so that the buckets fit before any cell is added.
static bool make_room(Tally *tally, const Column *columns, size_t start, size_t end) {
    int64_t total = tally->total, earliest_ns = tally->earliest_ns, latest_ns = tally->latest_ns;
    for (size_t row = start; row < end; row++) {
        int64_t weight = columns[WEIGHTS].values[row];
        if (weight < 0 || weight > INT64_MAX - total) {
            PyErr_SetString(PyExc_OverflowError,
                            "the weights add up to more than the limit of 2^63");
            return false;
        }
        total += weight;
        int64_t time_ns = since_epoch(columns[TIMES].values[row]);
        if (time_ns < earliest_ns) earliest_ns = time_ns;
        if (time_ns > latest_ns) latest_ns = time_ns;
    }
    tally->total = total;
    tally->earliest_ns = earliest_ns;
    tally->latest_ns = latest_ns;
    return fit(tally);
}

static bool add_row(Tally *tally, const Column *columns, size_t row) {
    prefetch_rows(tally, &columns[NODES], row);
    uint32_t series = find_series(tally, (uint32_t)columns[NODES].values[row],
                                  (uint32_t)columns[THREADS].values[row]);
    int64_t bucket = since_epoch(columns[TIMES].values[row]) >> tally->shift;
    int64_t count = columns[COUNTS].count ? columns[COUNTS].values[row] : 1;
    return series != ABSENT &&
           add_cell(tally, (Cell){series, {0}, bucket, columns[WEIGHTS].values[row], count});
}

static bool add_rows(Tally *tally, const Column *columns) {
    enum { ROWS_BETWEEN_FITS = 8192 };
    size_t count = columns[NODES].count;
    for (size_t row = 0; row < count;) {
        size_t end = count - row < ROWS_BETWEEN_FITS ? count : row + ROWS_BETWEEN_FITS;
        if (!make_room(tally, columns, row, end)) return false;
        for (; row < end; row++)
            if (!add_row(tally, columns, row)) return false;
    }
    return fit(tally);
}

static PyObject *tally_add(PyObject *self, PyObject *args) {
    Column columns[TALLY_COLUMNS] = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&|O&", column_converter, &columns[NODES], column_converter,
                          &columns[THREADS], column_converter, &columns[TIMES], column_converter,
                          &columns[WEIGHTS], column_converter, &columns[COUNTS]))
        return NULL;
    bool added = true;
    for (int at = 0; at < TALLY_COLUMNS; at++)
        added &= columns[at].count == columns[NODES].count || (at == COUNTS && !columns[at].count);
    if (!added) PyErr_SetString(PyExc_ValueError, "the columns differ in length");
    added = added && add_rows((Tally *)self, columns);
    for (int at = 0; at < TALLY_COLUMNS; at++) PyBuffer_Release(&columns[at].view);
    return added ? Py_NewRef(Py_None) : raise_failure();
}

static PyObject *tally_widen_to(PyObject *self, PyObject *args) {
    Tally *tally = (Tally *)self;
    int shift;
    if (!PyArg_ParseTuple(args, "i", &shift)) return NULL;
    while (tally->shift < shift && tally->shift < WIDEST_SHIFT)
        if (!widen(tally)) return raise_failure();
    Py_RETURN_NONE;
}

static PyObject *tally_columns(PyObject *self, PyObject *Py_UNUSED(args)) {
    const Tally *tally = (Tally *)self;
    size_t count = ITEM_COUNT(Cell, tally->cells);
    int64_t *values[TALLY_COLUMNS];
    PyObject *columns = new_columns(values, TALLY_COLUMNS, count);
    if (!columns) return NULL;
    for (size_t at = 0; at < count; at++) {
        const Cell *cell = &ITEMS(Cell, tally->cells)[at];
        values[NODES][at] = ITEMS(Series, tally->series)[cell->series].node;
        values[THREADS][at] = ITEMS(Series, tally->series)[cell->series].thread;
        values[TIMES][at] = cell->bucket << tally->shift;
        values[WEIGHTS][at] = cell->weight;
        values[COUNTS][at] = cell->count;
    }
    return Py_BuildValue("iLN", tally->shift, (long long)tally->total, columns);
}

static PyObject *tally_new(PyTypeObject *type, PyObject *Py_UNUSED(args),
                           PyObject *Py_UNUSED(keywords)) {
    Tally *tally = (Tally *)PyType_GenericAlloc(type, 0);
    if (tally) tally->earliest_ns = INT64_MAX;
    return (PyObject *)tally;
}

static void tally_dealloc(PyObject *self) {
    Tally *tally = (Tally *)self;
    buffer_free(&tally->series);
    buffer_free(&tally->cells);
    buffer_free(&tally->first_series);
    idmap_free(&tally->series_of_key);
    free_instance(self);
}

static PyMethodDef tally_methods[] = {
    {"add", tally_add, METH_VARARGS, NULL},
    {"widen_to", tally_widen_to, METH_VARARGS, NULL},
    {"columns", tally_columns, METH_NOARGS, NULL},
    {0},
};
static PyType_Slot tally_slots[] = {
    {Py_tp_new, tally_new}, {Py_tp_dealloc, tally_dealloc}, {Py_tp_methods, tally_methods}, {0}};
PyType_Spec tally_spec = {"jfrtool.formats._decoder.Tally", sizeof(Tally), 0, 0, tally_slots};
