#include "decoder/packing.h"

#include <inttypes.h>
#include <stdio.h>

enum { PLANES = 8, BLOCK_BYTES = 1 << 18 };

PyObject *column_varints(PyObject *Py_UNUSED(module), PyObject *args) {
    Column column;
    if (!PyArg_ParseTuple(args, "O&", column_converter, &column)) return NULL;
    Buffer packed = {0};
    for (size_t row = 0; row < column.count; row++)
        buffer_varint(&packed, (uint64_t)column.values[row]);
    PyBuffer_Release(&column.view);
    return take_bytes(&packed);
}

PyObject *column_renumbered(PyObject *Py_UNUSED(module), PyObject *args) {
    Column column, numbers;
    if (!PyArg_ParseTuple(args, "O&O&", column_converter, &column, column_converter, &numbers))
        return NULL;
    Buffer renumbered = {0};
    for (size_t row = 0; row < column.count; row++) {
        uint64_t old = (uint64_t)column.values[row];
        if (old >= numbers.count) {
            PyErr_SetString(PyExc_IndexError, "a column refers to a row that does not exist");
            break;
        }
        PUSH(int64_t, renumbered, numbers.values[old]);
    }
    PyBuffer_Release(&column.view);
    PyBuffer_Release(&numbers.view);
    return take_bytes(&renumbered);
}

// Written so that the compiler can take many rows at a time.
static void fill_plane(uint8_t *restrict bytes, const int64_t *values, size_t count, int shift,
                       bool as_distance) {
    if (as_distance)
        for (size_t row = 0; row < count; row++)
            bytes[row] = (uint8_t)((row - (uint64_t)values[row]) >> shift);
    else
        for (size_t row = 0; row < count; row++)
            bytes[row] = (uint8_t)((uint64_t)values[row] >> shift);
}

static uint64_t varying_bits(const int64_t *values, size_t count, bool as_distance) {
    uint64_t in_any = 0, in_all = UINT64_MAX;
    for (size_t row = 0; row < count; row++) {
        uint64_t value = as_distance ? row - (uint64_t)values[row] : (uint64_t)values[row];
        in_any |= value;
        in_all &= value;
    }
    return in_any & ~in_all;
}

PyObject *column_byte_planes(PyObject *Py_UNUSED(module), PyObject *args) {
    Column column;
    int as_distance;
    if (!PyArg_ParseTuple(args, "O&p", column_converter, &column, &as_distance)) return NULL;
    uint64_t varying = varying_bits(column.values, column.count, as_distance);
    Buffer planes[PLANES] = {{0}};
    for (int at = 0; at < PLANES; at++) {
        size_t size = varying >> 8 * at & 0xff ? column.count : column.count > 0;
        if (!buffer_reserve(&planes[at], size)) break;
        fill_plane(planes[at].data, column.values, size, 8 * at, as_distance);
        planes[at].size = size;
    }
    PyBuffer_Release(&column.view);
    return take_columns(planes, PLANES);
}

typedef struct {
    Column depths, labels, weights;
    PyObject *names, *write;
    Buffer path;  // the names down to the current row, each followed by `;`
    Buffer ends;  // of size_t: where the path ends at each depth
    Buffer block; // lines that are yet to be written
} Paths;

static bool flush_block(Paths *paths) {
    PyObject *result =
        PyObject_CallFunction(paths->write, "y#", paths->block.data, (Py_ssize_t)paths->block.size);
    paths->block.size = 0;
    Py_XDECREF(result);
    return result;
}

static bool add_path_row(Paths *paths, size_t row) {
    size_t depth = (size_t)paths->depths.values[row];
    PyObject *name = PyList_GetItem(paths->names, (Py_ssize_t)paths->labels.values[row]);
    char *text;
    Py_ssize_t size;
    if (!name || PyBytes_AsStringAndSize(name, &text, &size) < 0) return false;
    if (depth - 1 >= ITEM_COUNT(size_t, paths->ends)) return false;
    paths->path.size = ITEMS(size_t, paths->ends)[depth - 1];
    paths->ends.size = depth * sizeof(size_t);
    if (!buffer_append(&paths->path, text, (size_t)size) || !buffer_append(&paths->path, ";", 1) ||
        !PUSH(size_t, paths->ends, paths->path.size))
        return false;
    if (!paths->weights.values[row]) return true;
    char weight[24];
    int digits = snprintf(weight, sizeof weight, " %" PRId64 "\n", paths->weights.values[row]);
    return buffer_append(&paths->block, paths->path.data, paths->path.size - 1) &&
           buffer_append(&paths->block, weight, (size_t)digits) &&
           (paths->block.size < BLOCK_BYTES || flush_block(paths));
}

PyObject *write_paths(PyObject *Py_UNUSED(module), PyObject *args) {
    Paths paths = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O!O", column_converter, &paths.depths, column_converter,
                          &paths.labels, column_converter, &paths.weights, &PyList_Type,
                          &paths.names, &paths.write))
        return NULL;
    size_t count = paths.depths.count;
    bool is_written =
        paths.labels.count == count && paths.weights.count == count && PUSH(size_t, paths.ends, 0);
    for (size_t row = 1; is_written && row < count; row++) is_written = add_path_row(&paths, row);
    is_written = is_written && (!paths.block.size || flush_block(&paths));
    buffer_free(&paths.path);
    buffer_free(&paths.ends);
    buffer_free(&paths.block);
    PyBuffer_Release(&paths.depths.view);
    PyBuffer_Release(&paths.labels.view);
    PyBuffer_Release(&paths.weights.view);
    return is_written ? Py_NewRef(Py_None) : raise_failure();
}
