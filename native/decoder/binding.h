// What every Python-facing file of the decoder needs. `_decoder.pyi` documents the interface.
//
// A function that returns false, NULL or ABSENT has either set a Python error or run out of
// memory; `raise_failure` covers both. Malformed input is neither: it fails a Cursor.
#pragma once

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <stdlib.h>

#include "decoder/buffer.h"

extern PyTypeObject *chunk_type, *frame_table_type, *identities_type, *layout_type, *tree_type;

PyObject *raise_failure(void);

// The last step of every tp_dealloc.
void free_instance(PyObject *self);

// A column is a buffer of int64 that passes between C and Python without an object per number.
typedef struct {
    Py_buffer view;
    const int64_t *values;
    size_t count;
} Column;

// For "O&". After a successful parse, release `view`.
int column_converter(PyObject *object, void *column);

// A tuple of columns that are yet to be filled in, through `values`.
PyObject *new_columns(int64_t **values, Py_ssize_t count, size_t rows);

// Both empty the buffers that they are given, whatever the outcome.
PyObject *take_bytes(Buffer *buffer);
PyObject *take_columns(Buffer *columns, Py_ssize_t count);
