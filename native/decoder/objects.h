// Values and metadata trees as Python objects: the slow path, for what is looked at one by one.
#pragma once

#include "decoder/chunk.h"

// A string that is not pooled; None for any other. Invalid text becomes U+FFFD.
PyObject *inline_string_object(Cursor *cursor);

// A struct is a tuple, an array a list, and a pool reference its key.
PyObject *value_object(Chunk *chunk, Cursor *cursor, const Type *type, int depth);

PyObject *metadata_span(PyObject *module, PyObject *args);
PyObject *metadata_tree(PyObject *module, PyObject *args);
