// jfrtool.formats._decoder: the work that is done per byte, per event or per node.
#include "decoder/copier.h"
#include "decoder/frames.h"
#include "decoder/legacy.h"
#include "decoder/objects.h"
#include "decoder/packing.h"
#include "decoder/selection.h"
#include "decoder/tally.h"

PyTypeObject *chunk_type, *frame_table_type, *identities_type, *layout_type, *tree_type;

static PyMethodDef functions[] = {
    {"scan_records", scan_records, METH_VARARGS, NULL},
    {"metadata_span", metadata_span, METH_VARARGS, NULL},
    {"metadata_tree", metadata_tree, METH_VARARGS, NULL},
    {"translate_legacy", translate_legacy, METH_VARARGS, NULL},
    {"renumbered", column_renumbered, METH_VARARGS, NULL},
    {"byte_planes", column_byte_planes, METH_VARARGS, NULL},
    {"write_paths", write_paths, METH_VARARGS, NULL},
    {"varints", column_varints, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "jfrtool.formats._decoder",
                                 .m_size = -1, .m_methods = functions};

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = PyErr_Occurred() ? NULL : (PyTypeObject *)PyType_FromSpec(spec);
    if (type) PyModule_AddType(module, type);
    return type;
}

PyMODINIT_FUNC PyInit__decoder(void) {
    PyObject *module = PyModule_Create(&definition);
    if (!module) return NULL;
    // Python salts the hashes of strings at random, unless PYTHONHASHSEED asks it not to.
    PyObject *name = PyModule_GetNameObject(module);
    if (name) hash_key = (uint64_t)PyObject_Hash(name) * 0x9e3779b97f4a7c15U;
    Py_XDECREF(name);
    chunk_type = add_type(module, &chunk_spec);
    frame_table_type = add_type(module, &frame_table_spec);
    identities_type = add_type(module, &identities_spec);
    layout_type = add_type(module, &layout_spec);
    tree_type = add_type(module, &tree_spec);
    add_type(module, &copier_spec);
    add_type(module, &selection_spec);
    add_type(module, &tally_spec);
    if (PyErr_Occurred()) Py_CLEAR(module);
    return module;
}
