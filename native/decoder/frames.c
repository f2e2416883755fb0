#include "decoder/frames.h"

#include "decoder/objects.h"

uint32_t frame_table_text(FrameTable *table, const uint8_t *encoded, size_t size) {
    return intern(&table->texts, encoded, size);
}

static PyObject *text_object(const FrameTable *table, uint32_t text) {
    size_t size;
    const uint8_t *encoded = interned(&table->texts, text, &size);
    Cursor cursor = cursor_at(encoded, size, 0);
    return inline_string_object(&cursor);
}

Marked frame_table_label(FrameTable *table, const FrameKey *key) {
    if (PyErr_Occurred() || key->owner == ABSENT || key->name == ABSENT ||
        key->descriptor == ABSENT || key->frame_type == ABSENT)
        return FAILED;
    uint32_t number = intern(&table->keys, key, sizeof *key);
    if (number < ITEM_COUNT(Marked, table->labels)) return ITEMS(Marked, table->labels)[number];
    if (number != ITEM_COUNT(Marked, table->labels)) return FAILED;
    PyObject *answer = PyObject_CallFunction(
        table->label_frame, "INNNNi", key->role, text_object(table, key->owner),
        text_object(table, key->name), text_object(table, key->descriptor),
        text_object(table, key->frame_type), key->line);
    Marked label = FAILED;
    bool known = answer && PyArg_ParseTuple(answer, "II", &label.id, &label.marks) &&
                 buffer_append(&table->labels, &label, sizeof label);
    Py_XDECREF(answer);
    return known ? label : FAILED;
}

static PyObject *frame_table_new(PyTypeObject *type, PyObject *args,
                                 PyObject *Py_UNUSED(keywords)) {
    PyObject *tree, *label_frame;
    int keeps_lines;
    if (!PyArg_ParseTuple(args, "O!Op", tree_type, &tree, &label_frame, &keeps_lines)) return NULL;
    FrameTable *table = (FrameTable *)PyType_GenericAlloc(type, 0);
    if (!table) return NULL;
    table->tree = (Tree *)Py_NewRef(tree);
    table->label_frame = Py_NewRef(label_frame);
    table->keeps_lines = keeps_lines;
    if (frame_table_text(table, &(uint8_t){STRING_NULL}, 1) != ABSENT) return (PyObject *)table;
    Py_DECREF(table);
    return raise_failure();
}

static void frame_table_dealloc(PyObject *self) {
    FrameTable *table = (FrameTable *)self;
    Py_XDECREF((PyObject *)table->tree);
    Py_XDECREF(table->label_frame);
    interner_free(&table->texts);
    interner_free(&table->keys);
    buffer_free(&table->labels);
    free_instance(self);
}

static PyType_Slot frame_table_slots[] = {
    {Py_tp_new, frame_table_new}, {Py_tp_dealloc, frame_table_dealloc}, {0}};
PyType_Spec frame_table_spec = {"jfrtool.formats._decoder.FrameTable", sizeof(FrameTable), 0, 0,
                                frame_table_slots};
