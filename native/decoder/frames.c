#include "decoder/frames.h"

#include "decoder/objects.h"

uint32_t frame_table_subject(FrameTable *table, Role role, const Cursor *texts, int count) {
    Buffer *subject = &table->scratch;
    subject->size = 0;
    buffer_byte(subject, (uint8_t)role);
    for (int at = 0; at < count; at++) {
        Cursor end = texts[at];
        skip_string(&end);
        if (end.failed)
            buffer_byte(subject, STRING_NULL);
        else
            buffer_append(subject, texts[at].at, (size_t)(end.at - texts[at].at));
    }
    return subject->failed ? ABSENT : intern(&table->subjects, subject->data, subject->size);
}

static Cursor subject_cursor(const FrameTable *table, uint32_t subject) {
    size_t size;
    const uint8_t *encoded = interned(&table->subjects, subject, &size);
    return cursor_at(encoded, size, 0);
}

static uint32_t ask_python(FrameTable *table, uint32_t subject, uint32_t frame_type, int32_t line) {
    Cursor texts = subject_cursor(table, subject), type_text = subject_cursor(table, frame_type);
    int role = cursor_byte(&texts);
    cursor_byte(&type_text);
    PyObject *strings[SUBJECT_TEXTS];
    for (int at = 0; at < SUBJECT_TEXTS; at++) strings[at] = inline_string_object(&texts);
    PyObject *answer =
        PyObject_CallFunction(table->label_frame, "iNNNNi", role, strings[OWNER], strings[NAME],
                              strings[DESCRIPTOR], inline_string_object(&type_text), line);
    Marked label;
    bool known = answer && PyArg_ParseTuple(answer, "II", &label.id, &label.marks) &&
                 buffer_append(&table->labels, &label, sizeof label);
    Py_XDECREF(answer);
    return known ? (uint32_t)ITEM_COUNT(Marked, table->labels) - 1 : ABSENT;
}

uint32_t frame_table_label(FrameTable *table, uint32_t subject, uint32_t frame_type, int32_t line) {
    if (subject == ABSENT || frame_type == ABSENT) return ABSENT;
    uint64_t key = (uint64_t)subject << 32 | frame_type;
    if (table->keeps_lines) {
        uint32_t typed = idmap_get(&table->typed, key);
        if (typed == ABSENT) typed = (uint32_t)table->typed.count;
        if (!idmap_put(&table->typed, key, typed)) return ABSENT;
        key = (uint64_t)typed << 32 | (uint32_t)line;
    }
    uint32_t label = idmap_get(&table->label_of, key);
    if (label != ABSENT || PyErr_Occurred()) return label;
    label = ask_python(table, subject, frame_type, line);
    return label != ABSENT && idmap_put(&table->label_of, key, label) ? label : ABSENT;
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
    if (frame_table_subject(table, ROLE_METHOD, NULL, 0) == BLANK_SUBJECT) return (PyObject *)table;
    Py_DECREF(table);
    return raise_failure();
}

static void frame_table_dealloc(PyObject *self) {
    FrameTable *table = (FrameTable *)self;
    Py_XDECREF((PyObject *)table->tree);
    Py_XDECREF(table->label_frame);
    buffer_free(&table->scratch);
    interner_free(&table->subjects);
    idmap_free(&table->typed);
    idmap_free(&table->label_of);
    buffer_free(&table->labels);
    free_instance(self);
}

static PyType_Slot frame_table_slots[] = {
    {Py_tp_new, frame_table_new}, {Py_tp_dealloc, frame_table_dealloc}, {0}};
PyType_Spec frame_table_spec = {"jfrtool.formats._decoder.FrameTable", sizeof(FrameTable), 0, 0,
                                frame_table_slots};
