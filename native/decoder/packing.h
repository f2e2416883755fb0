// Turns columns into the bytes of outputs, where a Python loop would be most of a conversion.
#pragma once

#include "decoder/binding.h"

PyObject *column_varints(PyObject *module, PyObject *args);
PyObject *column_renumbered(PyObject *module, PyObject *args);
PyObject *column_byte_planes(PyObject *module, PyObject *args);
PyObject *write_paths(PyObject *module, PyObject *args);
