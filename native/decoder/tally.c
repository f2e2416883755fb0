#include "decoder/tally.h"

#include "decoder/tables.h"

enum { NODES, THREADS, WEIGHTS, TALLY_COLUMNS };

typedef struct {
    int64_t values[TALLY_COLUMNS];
} Cell;

typedef struct {
    PyObject ob_base;
    Buffer cells; // of Cell
    IdMap cell_of_key;
    int64_t total;
} Tally;

static void tally_dealloc(PyObject *self) {
    Tally *tally = (Tally *)self;
    buffer_free(&tally->cells);
    idmap_free(&tally->cell_of_key);
    free_instance(self);
}

static bool add_row(Tally *tally, int64_t node, int64_t thread, int64_t weight) {
    if (weight < 0 || weight > INT64_MAX - tally->total) {
        PyErr_SetString(PyExc_OverflowError, "the weights add up to more than the limit of 2^63");
        return false;
    }
    tally->total += weight;
    uint64_t key = (uint64_t)node << 32 | (uint32_t)thread;
    uint32_t cell = idmap_get(&tally->cell_of_key, key);
    if (cell == ABSENT)
        return PUSH(Cell, tally->cells, {node, thread, weight}) &&
               idmap_put(&tally->cell_of_key, key, (uint32_t)ITEM_COUNT(Cell, tally->cells) - 1);
    ITEMS(Cell, tally->cells)[cell].values[WEIGHTS] += weight;
    return true;
}

static PyObject *tally_add(PyObject *self, PyObject *args) {
    Column nodes, threads, weights;
    if (!PyArg_ParseTuple(args, "O&O&O&", column_converter, &nodes, column_converter, &threads,
                          column_converter, &weights))
        return NULL;
    bool added = nodes.count == threads.count && nodes.count == weights.count;
    if (!added) PyErr_SetString(PyExc_ValueError, "the columns differ in length");
    for (size_t row = 0; added && row < nodes.count; row++)
        added = add_row((Tally *)self, nodes.values[row], threads.values[row], weights.values[row]);
    PyBuffer_Release(&nodes.view);
    PyBuffer_Release(&threads.view);
    PyBuffer_Release(&weights.view);
    return added ? Py_NewRef(Py_None) : raise_failure();
}

static PyObject *tally_columns(PyObject *self, PyObject *Py_UNUSED(args)) {
    const Tally *tally = (Tally *)self;
    Buffer columns[TALLY_COLUMNS] = {{0}};
    for (size_t cell = 0; cell < ITEM_COUNT(Cell, tally->cells); cell++)
        for (int at = 0; at < TALLY_COLUMNS; at++)
            PUSH(int64_t, columns[at], ITEMS(Cell, tally->cells)[cell].values[at]);
    return take_columns(columns, TALLY_COLUMNS);
}

static PyMethodDef tally_methods[] = {
    {"add", tally_add, METH_VARARGS, NULL}, {"columns", tally_columns, METH_NOARGS, NULL}, {0}};
static PyType_Slot tally_slots[] = {{Py_tp_new, PyType_GenericNew},
                                    {Py_tp_dealloc, tally_dealloc},
                                    {Py_tp_methods, tally_methods},
                                    {0}};
PyType_Spec tally_spec = {"jfrtool.formats._decoder.Tally", sizeof(Tally), 0, 0, tally_slots};
