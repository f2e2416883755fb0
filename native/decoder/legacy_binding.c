// The Python face of the translator. It checks the plan, which follows from a stranger's metadata.
#include "decoder/legacy.h"

static bool is_index(int index, Py_ssize_t count) {
    if (index >= 0 && index < count) return true;
    PyErr_SetString(PyExc_ValueError, "its metadata refers to something that it lacks");
    return false;
}

typedef struct {
    Py_ssize_t shapes, pools;
} Counts;

static bool parse_source(PyObject *description, Counts counts, Shape *shape) {
    int type, is_array, target;
    if (!PyArg_ParseTuple(description, "ipi", &type, &is_array, &target) ||
        !is_index(type, DATA_STRUCT + 1))
        return false;
    bool is_valid = type == DATA_STRUCT ? is_index(target, counts.shapes)
                                        : target < 0 || is_index(target, counts.pools);
    return is_valid && PUSH(Source, shape->sources, (DataType)type, is_array, target);
}

static bool parse_step(PyObject *description, Counts counts, Shape *shape) {
    Step step;
    int action;
    if (!PyArg_ParseTuple(description, "iiy#", &action, &step.argument, &step.literal,
                          &step.literal_size) ||
        !is_index(action, STEP_FROM_ALIAS + 1))
        return false;
    step.action = (Action)action;
    bool takes_field = action == STEP_COPY || action == STEP_DURATION || action == STEP_AS_TEXT;
    Py_ssize_t choices =
        takes_field ? (Py_ssize_t)ITEM_COUNT(Source, shape->sources) : counts.shapes;
    return is_index(step.argument, choices) && buffer_append(&shape->steps, &step, sizeof step);
}

static bool parse_shape(Translator *translator, PyObject *description, Counts counts) {
    PyObject *sources, *steps;
    if (!PyArg_ParseTuple(description, "O!O!", &PyTuple_Type, &sources, &PyTuple_Type, &steps) ||
        !PUSH(Shape, translator->shapes, .sources = {0}))
        return false;
    Shape *shape = &ITEMS(Shape, translator->shapes)[ITEM_COUNT(Shape, translator->shapes) - 1];
    for (Py_ssize_t at = 0; at < PyTuple_Size(sources); at++)
        if (!parse_source(PyTuple_GetItem(sources, at), counts, shape)) return false;
    for (Py_ssize_t at = 0; at < PyTuple_Size(steps); at++)
        if (!parse_step(PyTuple_GetItem(steps, at), counts, shape)) return false;
    return true;
}

static bool parse_pool(Translator *translator, PyObject *description, Counts counts) {
    unsigned id;
    int key_type, shape, alias_of;
    uint32_t index = (uint32_t)ITEM_COUNT(OldPool, translator->pools);
    return PyArg_ParseTuple(description, "Iiii", &id, &key_type, &shape, &alias_of) &&
           is_index(key_type, DATA_U64 + 1) && is_index(shape, counts.shapes) &&
           (alias_of < 0 || is_index(alias_of, counts.pools)) &&
           PUSH(OldPool, translator->pools, .key_type = (DataType)key_type, .shape = shape,
                .alias_of = alias_of) &&
           idmap_put(&translator->pool_of_id, id, index);
}

static bool parse_targets(PyObject *tuple, Counts counts, Py_ssize_t sources, Buffer *targets) {
    for (Py_ssize_t at = 0; at < PyTuple_Size(tuple); at++) {
        int source, shape;
        unsigned long long type_id;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, at), "iKi", &source, &type_id, &shape) ||
            !is_index(source, sources) || !is_index(shape, counts.shapes) ||
            !PUSH(Target, *targets, type_id, shape, source))
            return false;
    }
    return true;
}

static bool parse_plan(Translator *translator, PyObject *plan) {
    PyObject *shapes, *pools, *new_events, *new_pools;
    if (!PyArg_ParseTuple(plan, "O!O!O!O!", &PyTuple_Type, &shapes, &PyTuple_Type, &pools,
                          &PyTuple_Type, &new_events, &PyTuple_Type, &new_pools))
        return false;
    Counts counts = {PyTuple_Size(shapes), PyTuple_Size(pools)};
    for (Py_ssize_t at = 0; at < counts.shapes; at++)
        if (!parse_shape(translator, PyTuple_GetItem(shapes, at), counts)) return false;
    for (Py_ssize_t at = 0; at < counts.pools; at++)
        if (!parse_pool(translator, PyTuple_GetItem(pools, at), counts)) return false;
    if (!parse_targets(new_events, counts, INT_MAX, &translator->new_events) ||
        !parse_targets(new_pools, counts, counts.pools, &translator->new_pools))
        return false;
    for (size_t at = ITEM_COUNT(Target, translator->new_events); at-- > 0;) {
        uint64_t id = (uint64_t)ITEMS(Target, translator->new_events)[at].source;
        if (!idmap_put(&translator->first_new_event, id, (uint32_t)at)) return false;
    }
    return true;
}

static void translator_free(Translator *translator) {
    for (size_t at = 0; at < ITEM_COUNT(Shape, translator->shapes); at++) {
        buffer_free(&ITEMS(Shape, translator->shapes)[at].sources);
        buffer_free(&ITEMS(Shape, translator->shapes)[at].steps);
    }
    for (size_t at = 0; at < ITEM_COUNT(OldPool, translator->pools); at++) {
        buffer_free(&ITEMS(OldPool, translator->pools)[at].definitions);
        buffer_free(&ITEMS(OldPool, translator->pools)[at].aliases);
    }
    buffer_free(&translator->shapes);
    buffer_free(&translator->pools);
    buffer_free(&translator->new_events);
    buffer_free(&translator->new_pools);
    buffer_free(&translator->starts);
    idmap_free(&translator->pool_of_id);
    idmap_free(&translator->first_new_event);
    PyBuffer_Release(&translator->landmarks.view);
}

PyObject *translate_legacy(PyObject *Py_UNUSED(module), PyObject *args) {
    Translator translator = {0};
    Py_buffer view;
    PyObject *plan;
    if (!PyArg_ParseTuple(args, "y*O&O!", &view, column_converter, &translator.landmarks,
                          &PyTuple_Type, &plan))
        return NULL;
    translator.records = cursor_at(view.buf, (size_t)view.len, 0);
    Buffer written[2] = {{0}};
    if (parse_plan(&translator, plan))
        translate_records(&translator, &written[0], &written[1]);
    else
        raise_failure();
    translator_free(&translator);
    PyBuffer_Release(&view);
    PyObject *records = take_columns(written, 2);
    return records ? Py_BuildValue("NN", records, malformed_object(&translator.malformed)) : NULL;
}
