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

static uint64_t value_at(const Column *column, size_t row, bool as_distance) {
    return as_distance ? row - (uint64_t)column->values[row] : (uint64_t)column->values[row];
}

PyObject *column_byte_planes(PyObject *Py_UNUSED(module), PyObject *args) {
    Column column;
    int as_distance;
    if (!PyArg_ParseTuple(args, "O&p", column_converter, &column, &as_distance)) return NULL;
    uint64_t first = column.count ? value_at(&column, 0, as_distance) : 0, varying = 0;
    for (size_t row = 0; row < column.count; row++)
        varying |= value_at(&column, row, as_distance) ^ first;
    Buffer planes[PLANES] = {{0}};
    for (int at = 0; at < PLANES; at++) {
        size_t size = varying >> 8 * at & 0xff ? column.count : column.count > 0;
        if (!buffer_reserve(&planes[at], size)) break;
        uint8_t *bytes = planes[at].data;
        for (size_t row = 0; row < size; row++)
            bytes[row] = (uint8_t)(value_at(&column, row, as_distance) >> 8 * at);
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
