#include "decoder/binding.h"

PyObject *raise_failure(void) {
    return PyErr_Occurred() ? NULL : PyErr_NoMemory();
}

void free_instance(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

int column_converter(PyObject *object, void *address) {
    Column *column = address;
    if (!object) { // a later argument failed to parse
        PyBuffer_Release(&column->view);
        return 1;
    }
    if (PyObject_GetBuffer(object, &column->view, PyBUF_SIMPLE) < 0) return 0;
    column->values = column->view.buf;
    column->count = (size_t)column->view.len / sizeof(int64_t);
    return Py_CLEANUP_SUPPORTED;
}

PyObject *new_columns(int64_t **values, Py_ssize_t count, size_t rows) {
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t at = 0; tuple && at < count; at++) {
        PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(rows * sizeof(int64_t)));
        if (bytes) values[at] = (int64_t *)(void *)PyBytes_AsString(bytes);
        if (!bytes || PyTuple_SetItem(tuple, at, bytes) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *take_bytes(Buffer *buffer) {
    PyObject *bytes =
        buffer->failed || PyErr_Occurred()
            ? raise_failure()
            : PyBytes_FromStringAndSize((char *)buffer->data, (Py_ssize_t)buffer->size);
    buffer_free(buffer);
    return bytes;
}

PyObject *take_columns(Buffer *columns, Py_ssize_t count) {
    PyObject *tuple = PyErr_Occurred() ? NULL : PyTuple_New(count);
    for (Py_ssize_t at = 0; at < count; at++) {
        PyObject *bytes = take_bytes(&columns[at]);
        if (bytes)
            PyTuple_SetItem(tuple, at, bytes);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}
