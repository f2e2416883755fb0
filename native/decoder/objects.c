#include "decoder/objects.h"

// Real trees are 5 deep, and a JDK's has about 10,000 elements.
enum { MAX_TREE_DEPTH = 16, MAX_TREE_ELEMENTS = 2000000 };

static PyObject *utf16_object(Cursor *cursor) {
    Buffer units = {0};
    size_t count = cursor_count(cursor);
    if (!buffer_reserve(&units, 2 * count)) return PyErr_NoMemory();
    while (count-- > 0) {
        uint64_t unit = cursor_varint(cursor);
        buffer_byte(&units, (uint8_t)(unit >> 8));
        buffer_byte(&units, (uint8_t)unit);
    }
    int big_endian = 1;
    PyObject *text =
        PyUnicode_DecodeUTF16((char *)units.data, (Py_ssize_t)units.size, "replace", &big_endian);
    buffer_free(&units);
    return text;
}

PyObject *inline_string_object(Cursor *cursor) {
    uint8_t tag = cursor_byte(cursor);
    if (tag == STRING_EMPTY) return PyUnicode_FromString("");
    if (tag == STRING_UTF16) return utf16_object(cursor);
    if (tag != STRING_UTF8 && tag != STRING_LATIN1) {
        if (tag != STRING_NULL) cursor_fail(cursor);
        return Py_NewRef(Py_None);
    }
    Py_ssize_t size = (Py_ssize_t)cursor_count(cursor);
    const char *bytes = (const char *)cursor->at;
    cursor_skip(cursor, (uint64_t)size);
    return tag == STRING_UTF8 ? PyUnicode_DecodeUTF8(bytes, size, "replace")
                              : PyUnicode_DecodeLatin1(bytes, size, NULL);
}

static PyObject *string_object(Chunk *chunk, Cursor *cursor, const Type *type) {
    Cursor text = chunk_text(chunk, &(Field){.type = type}, *cursor);
    skip_string(cursor);
    if (chunk->out_of_memory) return PyErr_NoMemory();
    return text.failed ? Py_NewRef(Py_None) : inline_string_object(&text);
}

static PyObject *element_object(Chunk *chunk, Cursor *cursor, const Field *field, int depth) {
    return field->pooled ? PyLong_FromUnsignedLongLong(cursor_varint(cursor))
                         : value_object(chunk, cursor, field->type, depth);
}

static PyObject *field_object(Chunk *chunk, Cursor *cursor, const Field *field, int depth) {
    if (!field->array) return element_object(chunk, cursor, field, depth);
    Py_ssize_t count = (Py_ssize_t)cursor_count(cursor);
    PyObject *list = PyList_New(count);
    for (Py_ssize_t at = 0; list && at < count; at++) {
        PyObject *element = element_object(chunk, cursor, field, depth);
        if (!element || PyList_SetItem(list, at, element) < 0) Py_CLEAR(list);
    }
    return list;
}

static PyObject *struct_object(Chunk *chunk, Cursor *cursor, const Type *type, int depth) {
    PyObject *tuple = PyTuple_New(type->field_count);
    for (int at = 0; tuple && at < type->field_count; at++) {
        PyObject *value = field_object(chunk, cursor, &type->fields[at], depth + 1);
        if (!value || PyTuple_SetItem(tuple, at, value) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *unchecked_object(Chunk *chunk, Cursor *cursor, const Type *type, int depth) {
    switch (type->kind) {
    case KIND_STRUCT:
        if (depth <= MAX_READ_NESTING) return struct_object(chunk, cursor, type, depth);
        break;
    case KIND_STRING:
        return string_object(chunk, cursor, type);
    case KIND_BOOLEAN:
        return PyBool_FromLong(cursor_byte(cursor));
    case KIND_BYTE:
        return PyLong_FromLong((int8_t)cursor_byte(cursor));
    case KIND_CHAR:
        return PyUnicode_FromOrdinal((uint16_t)cursor_varint(cursor));
    case KIND_FLOAT:
    case KIND_DOUBLE:
        return PyFloat_FromDouble(read_floating(cursor, type->kind));
    case KIND_UNDECLARED:
        break;
    default:
        return PyLong_FromLongLong(narrow_integer(type->kind, cursor_varint(cursor)));
    }
    cursor_fail(cursor);
    return NULL;
}

static PyObject *checked(PyObject *object, const Cursor *cursor, const char *complaint) {
    if (!cursor->failed || PyErr_Occurred()) return object;
    Py_XDECREF(object);
    PyErr_SetString(PyExc_ValueError, complaint);
    return NULL;
}

PyObject *value_object(Chunk *chunk, Cursor *cursor, const Type *type, int depth) {
    return checked(unchecked_object(chunk, cursor, type, depth), cursor, "a value is malformed");
}

typedef struct {
    Cursor cursor;
    PyObject *strings;
    size_t elements;
} TreeReader;

// Borrowed.
static PyObject *next_string(TreeReader *reader) {
    uint64_t index = cursor_varint(&reader->cursor);
    if (index < (uint64_t)PyList_Size(reader->strings))
        return PyList_GetItem(reader->strings, (Py_ssize_t)index);
    cursor_fail(&reader->cursor);
    return Py_None;
}

static PyObject *read_attributes(TreeReader *reader) {
    PyObject *attributes = PyDict_New();
    for (size_t count = cursor_count(&reader->cursor); attributes && count > 0; count--) {
        PyObject *key = next_string(reader);
        if (PyDict_SetItem(attributes, key, next_string(reader)) < 0) Py_CLEAR(attributes);
    }
    return attributes;
}

static PyObject *read_element(TreeReader *reader, int depth) {
    if (depth > MAX_TREE_DEPTH || ++reader->elements > MAX_TREE_ELEMENTS)
        return PyErr_Format(PyExc_ValueError, "it is past the limit of %d levels or %d elements",
                            MAX_TREE_DEPTH, MAX_TREE_ELEMENTS);
    PyObject *name = next_string(reader), *attributes = read_attributes(reader);
    PyObject *children = attributes ? PyList_New(0) : NULL;
    size_t count = cursor_count(&reader->cursor);
    for (; children && count > 0 && !reader->cursor.failed; count--) {
        PyObject *child = read_element(reader, depth + 1);
        if (!child || PyList_Append(children, child) < 0) Py_CLEAR(children);
        Py_XDECREF(child);
    }
    PyObject *element = children ? PyTuple_Pack(3, name, attributes, children) : NULL;
    Py_XDECREF(attributes);
    Py_XDECREF(children);
    return element;
}

static PyObject *read_strings(Cursor *cursor) {
    PyObject *strings = PyList_New(0);
    for (size_t count = cursor_count(cursor); strings && count > 0 && !cursor->failed; count--) {
        PyObject *text = inline_string_object(cursor);
        if (text == Py_None) {
            Py_DECREF(text);
            text = PyUnicode_FromString("");
        }
        if (!text || PyList_Append(strings, text) < 0) Py_CLEAR(strings);
        Py_XDECREF(text);
    }
    return strings;
}

PyObject *metadata_tree(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer view;
    if (!PyArg_ParseTuple(args, "y*", &view)) return NULL;
    TreeReader reader = {.cursor = cursor_at(view.buf, (size_t)view.len, 0)};
    reader.strings = read_strings(&reader.cursor);
    PyObject *root = reader.strings ? read_element(&reader, 0) : NULL;
    Py_XDECREF(reader.strings);
    PyBuffer_Release(&view);
    return checked(root, &reader.cursor, "its tree is malformed");
}

PyObject *metadata_span(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer view;
    unsigned long long offset;
    if (!PyArg_ParseTuple(args, "y*K", &view, &offset)) return NULL;
    const uint8_t *data = view.buf;
    Record record = record_at(data, (size_t)view.len, offset);
    cursor_skip_varints(&record.body, 3); // ticks, duration and id
    if (record.type_id != RECORD_METADATA || offset < CHUNK_HEADER_SIZE) cursor_fail(&record.body);
    PyObject *span = Py_BuildValue("nn", record.body.at - data, record.body.end - data);
    PyBuffer_Release(&view);
    return checked(span, &record.body, "it is missing");
}
