// The Python face of the copier.
#include "decoder/copier.h"

static bool parse_plan(PyObject *description, const Type *type, TypePlan *plan) {
    unsigned long long new_id, missing_id;
    PyObject *fields;
    if (!PyArg_ParseTuple(description, "KppIKO!", &new_id, &plan->is_event, &plan->is_symbol,
                          &plan->series, &missing_id, &PyTuple_Type, &fields))
        return false;
    plan->new_id = new_id;
    plan->missing_id = missing_id;
    plan->fields = calloc((size_t)type->field_count + 1, sizeof(FieldPlan));
    if (!plan->fields) return false;
    for (int at = 0; at < type->field_count; at++) {
        FieldPlan *field = &plan->fields[at];
        PyObject *item = PyTuple_GetItem(fields, at);
        unsigned long long default_event_id;
        if (!item || !PyArg_ParseTuple(item, "iKzOiz#", &field->position, &default_event_id,
                                       &field->stand_in, &field->rewrite, &field->context,
                                       &field->replacement, &field->replacement_size))
            return false;
        field->default_event_id = default_event_id;
        if (field->context >= type->field_count) field->context = -1;
        if (field->position < 0 || field->position >= type->field_count) field->position = at;
    }
    return true;
}

static bool parse_plans(Copier *copier) {
    const Layout *layout = copier->chunk->layout;
    copier->plans = calloc((size_t)layout->type_count + 1, sizeof(TypePlan));
    for (uint32_t at = 0; copier->plans && at < layout->type_count; at++) {
        PyObject *plan = PyTuple_GetItem(copier->description, at);
        if (!plan || !parse_plan(plan, &layout->types[at], &copier->plans[at])) return false;
    }
    return copier->plans;
}

static PyObject *copier_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *chunk, *identities, *plans;
    long long origin_ns;
    if (!PyArg_ParseTuple(args, "O!O!O!L", chunk_type, &chunk, identities_type, &identities,
                          &PyTuple_Type, &plans, &origin_ns))
        return NULL;
    Copier *copier = (Copier *)PyType_GenericAlloc(type, 0);
    if (!copier) return NULL;
    copier->chunk = (Chunk *)Py_NewRef(chunk);
    copier->identities = (Identities *)Py_NewRef(identities);
    copier->description = Py_NewRef(plans);
    copier->origin_ns = origin_ns;
    copier->identities->chunk++;
    if (parse_plans(copier)) return (PyObject *)copier;
    Py_DECREF(copier);
    return raise_failure();
}

static void copier_dealloc(PyObject *self) {
    Copier *copier = (Copier *)self;
    for (uint32_t at = 0; copier->plans && at < copier->chunk->layout->type_count; at++) {
        free(copier->plans[at].fields);
        free(copier->plans[at].id_of_entry);
        buffer_free(&copier->plans[at].entries);
    }
    free(copier->plans);
    buffer_free(&copier->scratch);
    buffer_free(&copier->deferred);
    Py_XDECREF((PyObject *)copier->chunk);
    Py_XDECREF((PyObject *)copier->identities);
    Py_XDECREF(copier->description);
    free_instance(self);
}

static PyObject *finish(const Copier *copier, Buffer *result) {
    result->failed |= copier->failed || copier->scratch.failed || copier->deferred.failed ||
                      copier->chunk->out_of_memory;
    return take_bytes(result);
}

static PyObject *copier_pin(PyObject *self, PyObject *args) {
    Copier *copier = (Copier *)self;
    unsigned long long type_id, key, new_id;
    if (!PyArg_ParseTuple(args, "KKK", &type_id, &key, &new_id)) return NULL;
    const Type *type = layout_require_type(copier->chunk->layout, type_id);
    if (!type) return NULL;
    copy_pinned(copier, type, key, new_id);
    Py_RETURN_NONE;
}

static PyObject *copier_events(PyObject *self, PyObject *args) {
    Copier *copier = (Copier *)self;
    Column offsets;
    if (!PyArg_ParseTuple(args, "O&", column_converter, &offsets)) return NULL;
    Buffer events = {0};
    for (size_t row = 0; row < offsets.count; row++)
        copy_event(copier, (uint64_t)offsets.values[row], &events);
    PyBuffer_Release(&offsets.view);
    return finish(copier, &events);
}

static PyObject *copier_checkpoint(PyObject *self, PyObject *args) {
    Copier *copier = (Copier *)self;
    unsigned long long ticks;
    if (!PyArg_ParseTuple(args, "K", &ticks)) return NULL;
    copy_deferred(copier);
    const TypePlan *first = copier->plans, *end = first + copier->chunk->layout->type_count;
    uint64_t pools = 0; // the JDK refuses an empty one
    for (const TypePlan *plan = first; plan < end; plan++) pools += plan->entry_count > 0;
    Buffer content = {0}, record = {0};
    write_checkpoint_head(&content, ticks, pools);
    for (const TypePlan *plan = first; plan < end; plan++) {
        if (!plan->entry_count) continue;
        buffer_varint(&content, plan->new_id);
        buffer_varint(&content, plan->entry_count);
        buffer_append(&content, plan->entries.data, plan->entries.size);
        content.failed |= plan->entries.failed;
    }
    buffer_record(&record, &content);
    buffer_free(&content);
    return finish(copier, &record);
}

static PyMethodDef copier_methods[] = {
    {"pin", copier_pin, METH_VARARGS, NULL},
    {"events", copier_events, METH_VARARGS, NULL},
    {"checkpoint", copier_checkpoint, METH_VARARGS, NULL},
    {0},
};
static PyType_Slot copier_slots[] = {
    {Py_tp_new, copier_new}, {Py_tp_dealloc, copier_dealloc}, {Py_tp_methods, copier_methods}, {0}};
PyType_Spec copier_spec = {"jfrtool.formats._decoder.Copier", sizeof(Copier), 0, 0, copier_slots};
