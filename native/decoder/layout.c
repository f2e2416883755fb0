#include "decoder/layout.h"

static Kind kind_named(const char *name) {
    static const char *const primitives[KIND_STRUCT] = {
        [KIND_CHAR] = "char",   [KIND_SHORT] = "short",     [KIND_INT] = "int",
        [KIND_LONG] = "long",   [KIND_BOOLEAN] = "boolean", [KIND_BYTE] = "byte",
        [KIND_FLOAT] = "float", [KIND_DOUBLE] = "double",   [KIND_STRING] = "java.lang.String",
    };
    int kind = 0;
    while (kind < KIND_STRUCT && strcmp(name, primitives[kind]) != 0) kind++;
    return (Kind)kind;
}

static bool parse_field(const Layout *layout, PyObject *description, Field *field) {
    Py_ssize_t index, name_size;
    int pooled, array, ticks;
    if (!PyArg_ParseTuple(description, "s#nppi", &field->name, &name_size, &index, &pooled, &array,
                          &ticks))
        return false;
    field->type = &layout->types[(size_t)index < layout->type_count ? index : layout->type_count];
    field->pooled = pooled;
    field->array = array;
    field->ticks = (Ticks)ticks;
    return true;
}

static bool parse_type(Layout *layout, PyObject *description, Type *type) {
    unsigned long long id;
    const char *name;
    Py_ssize_t name_size;
    PyObject *fields;
    if (!PyArg_ParseTuple(description, "Ks#iO!", &id, &name, &name_size, &type->text_field,
                          &PyTuple_Type, &fields))
        return false;
    type->kind = kind_named(name);
    if (type->kind == KIND_STRING && !layout->string_type) layout->string_type = type;
    type->field_count = type->kind == KIND_STRUCT ? (int)PyTuple_Size(fields) : 0;
    if (type->text_field >= type->field_count) type->text_field = -1;
    if (type->field_count > layout->most_fields) layout->most_fields = type->field_count;
    type->fields = calloc((size_t)type->field_count + 1, sizeof(Field));
    if (!type->fields) return false;
    for (int at = 0; at < type->field_count; at++)
        if (!parse_field(layout, PyTuple_GetItem(fields, at), &type->fields[at])) return false;
    return idmap_put(&layout->index_of_id, id, type->index);
}

static void find_shortcuts(const Layout *layout, Type *type) {
    bool all_varints = type->kind == KIND_STRUCT;
    for (int at = 0; at < type->field_count; at++) {
        Field *field = &type->fields[at];
        // Refusing structs of no bytes makes all work proportional to the bytes read.
        if (!field->pooled && field->type->kind == KIND_STRUCT && !field->type->field_count)
            field->type = &layout->types[layout->type_count];
        if (field->pooled || field->type->kind != KIND_LONG) field->ticks = TICKS_NONE;
        field->is_varint = !field->array && (field->pooled || field->type->kind <= KIND_LONG);
        all_varints &= field->is_varint;
    }
    type->varints = all_varints ? (uint32_t)type->field_count : type->kind <= KIND_LONG;
}

static bool parse_layout(Layout *layout) {
    uint32_t count = (uint32_t)PyTuple_Size(layout->description);
    layout->types = calloc((size_t)count + 1, sizeof(Type));
    if (!layout->types) return false;
    layout->type_count = count;
    layout->types[count] = (Type){.index = count, .kind = KIND_UNDECLARED, .text_field = -1};
    for (uint32_t at = 0; at < count; at++) {
        layout->types[at].index = at;
        if (!parse_type(layout, PyTuple_GetItem(layout->description, at), &layout->types[at]))
            return false;
    }
    for (uint32_t at = 0; at < count; at++) find_shortcuts(layout, &layout->types[at]);
    return true;
}

static PyObject *layout_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *description;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &description)) return NULL;
    Layout *layout = (Layout *)PyType_GenericAlloc(type, 0);
    if (!layout) return NULL;
    layout->description = Py_NewRef(description);
    if (parse_layout(layout)) return (PyObject *)layout;
    Py_DECREF(layout);
    return raise_failure();
}

static void layout_dealloc(PyObject *self) {
    Layout *layout = (Layout *)self;
    for (uint32_t at = 0; at < layout->type_count; at++) free(layout->types[at].fields);
    free(layout->types);
    idmap_free(&layout->index_of_id);
    Py_XDECREF(layout->description);
    free_instance(self);
}

static PyType_Slot layout_slots[] = {{Py_tp_new, layout_new}, {Py_tp_dealloc, layout_dealloc}, {0}};
PyType_Spec layout_spec = {"jfrtool.formats._decoder.Layout", sizeof(Layout), 0, 0, layout_slots};

const Type *layout_require_type(const Layout *layout, uint64_t id) {
    const Type *type = layout_type_of_id(layout, id);
    if (!type) PyErr_Format(PyExc_KeyError, "no type has the id %llu", (unsigned long long)id);
    return type;
}

int type_position(const Type *type, const char *name) {
    for (int at = 0; at < type->field_count; at++)
        if (strcmp(type->fields[at].name, name) == 0) return at;
    return -1;
}

void skip_string(Cursor *cursor) {
    switch (cursor_byte(cursor)) {
    case STRING_NULL:
    case STRING_EMPTY:
        return;
    case STRING_POOLED:
        cursor_varint(cursor);
        return;
    case STRING_UTF8:
    case STRING_LATIN1:
        cursor_skip(cursor, cursor_varint(cursor));
        return;
    case STRING_UTF16:
        cursor_skip_varints(cursor, cursor_count(cursor));
        return;
    default:
        cursor_fail(cursor);
    }
}

void skip_field(Cursor *cursor, const Field *field, int depth) {
    uint64_t count = field->array ? cursor_count(cursor) : 1;
    uint32_t varints = field->pooled ? 1 : field->type->varints;
    if (varints)
        cursor_skip_varints(cursor, count * varints);
    else
        while (count-- > 0 && !cursor->failed) skip_value(cursor, field->type, depth);
}

static void skip_struct(Cursor *cursor, const Type *type, int depth) {
    if (depth > MAX_NESTING) cursor_fail(cursor);
    for (int at = 0; at < type->field_count && !cursor->failed; at++) {
        if (type->fields[at].is_varint)
            cursor_varint(cursor);
        else
            skip_field(cursor, &type->fields[at], depth + 1);
    }
}

void skip_value(Cursor *cursor, const Type *type, int depth) {
    switch (type->kind) {
    case KIND_STRUCT:
        skip_struct(cursor, type, depth);
        return;
    case KIND_STRING:
        skip_string(cursor);
        return;
    case KIND_BOOLEAN:
    case KIND_BYTE:
        cursor_skip(cursor, 1);
        return;
    case KIND_FLOAT:
    case KIND_DOUBLE:
        read_floating(cursor, type->kind);
        return;
    case KIND_UNDECLARED:
        cursor_fail(cursor);
        return;
    default:
        cursor_varint(cursor);
    }
}

double read_floating(Cursor *cursor, Kind kind) {
    if (kind == KIND_FLOAT) {
        union {
            uint32_t bits;
            float value;
        } single = {(uint32_t)cursor_big_endian(cursor, 4)};
        return single.value;
    }
    union {
        uint64_t bits;
        double value;
    } wide = {cursor_big_endian(cursor, 8)};
    return wide.value;
}
