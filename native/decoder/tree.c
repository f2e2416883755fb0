#include "decoder/tree.h"

// About 2 GB of memory; a large real profile has a few million.
enum { MAX_NODES = 100000000 };
enum { FIRST_SLOT_BITS = 8 };

static uint32_t add_node(Tree *tree, uint32_t parent, uint32_t label) {
    size_t count = ITEM_COUNT(Node, tree->nodes);
    if (count >= MAX_NODES) {
        PyErr_Format(PyExc_OverflowError, "the call tree passes the limit of %d nodes", MAX_NODES);
        return ABSENT;
    }
    return PUSH(Node, tree->nodes, parent, label, 0, false) ? (uint32_t)count : ABSENT;
}

static uint32_t child_hash(uint32_t parent, uint32_t label) {
    uint64_t hash = hash_number((uint64_t)parent << 32 | label);
    return (uint32_t)(hash_number(hash ^ hash >> 32) >> 32);
}

static ChildSlot *first_slot(const Tree *tree, uint32_t hash) {
    return &tree->slots[hash >> (32 - tree->slot_bits)];
}

static ChildSlot *next_slot(const Tree *tree, const ChildSlot *slot) {
    return &tree->slots[(size_t)(slot + 1 - tree->slots) & (((size_t)1 << tree->slot_bits) - 1)];
}

static void place(Tree *tree, ChildSlot child) {
    ChildSlot *slot = first_slot(tree, child.hash);
    while (slot->node) slot = next_slot(tree, slot);
    *slot = child;
}

static bool index_child(Tree *tree, uint32_t child) {
    ChildSlot *old = tree->slots;
    size_t capacity = old ? (size_t)1 << tree->slot_bits : 0;
    if (2 * tree->used_slots >= capacity) {
        int bits = old ? tree->slot_bits + 1 : FIRST_SLOT_BITS;
        ChildSlot *larger = new_slots((size_t)1 << bits, sizeof(ChildSlot));
        if (!larger) return false;
        tree->slots = larger;
        tree->slot_bits = bits;
        for (size_t at = 0; at < capacity; at++)
            if (old[at].node) place(tree, old[at]);
        free(old);
    }
    const Node *node = &ITEMS(Node, tree->nodes)[child];
    place(tree, (ChildSlot){child_hash(node->parent, node->label), child});
    tree->used_slots++;
    return true;
}

// 0 if it is not there.
static uint32_t indexed_child(const Tree *tree, uint32_t parent, uint32_t label) {
    uint32_t hash = child_hash(parent, label);
    const ChildSlot *slot = first_slot(tree, hash);
    for (; slot->node; slot = next_slot(tree, slot)) {
        const Node *node = &ITEMS(Node, tree->nodes)[slot->node];
        if (slot->hash == hash && node->parent == parent && node->label == label) break;
    }
    return slot->node;
}

uint32_t tree_other_child(Tree *tree, uint32_t parent, uint32_t label) {
    Node before = ITEMS(Node, tree->nodes)[parent];
    uint32_t child = before.has_several ? indexed_child(tree, parent, label) : 0;
    if (!child) {
        child = add_node(tree, parent, label);
        if (child == ABSENT) return ABSENT;
        if (before.recent_child) {
            if (!before.has_several && !index_child(tree, before.recent_child)) return ABSENT;
            if (!index_child(tree, child)) return ABSENT;
            ITEMS(Node, tree->nodes)[parent].has_several = true;
        }
    }
    ITEMS(Node, tree->nodes)[parent].recent_child = child;
    return child;
}

static PyObject *tree_new(PyTypeObject *type, PyObject *Py_UNUSED(args),
                          PyObject *Py_UNUSED(keywords)) {
    Tree *tree = (Tree *)PyType_GenericAlloc(type, 0);
    if (tree && add_node(tree, 0, 0) != ABSENT) return (PyObject *)tree;
    Py_XDECREF((PyObject *)tree);
    return raise_failure();
}

static void tree_dealloc(PyObject *self) {
    Tree *tree = (Tree *)self;
    buffer_free(&tree->nodes);
    free(tree->slots);
    free_instance(self);
}

static PyObject *tree_add_path(PyObject *self, PyObject *args) {
    Column labels;
    if (!PyArg_ParseTuple(args, "O&", column_converter, &labels)) return NULL;
    uint32_t node = 0;
    for (size_t at = 0; at < labels.count && node != ABSENT; at++)
        node = tree_child((Tree *)self, node, (uint32_t)labels.values[at]);
    PyBuffer_Release(&labels.view);
    return node == ABSENT ? raise_failure() : PyLong_FromUnsignedLong(node);
}

typedef struct {
    Column parents, labels, relabel, nodes, groups, group_roots;
    int reverse;
} Graft;

static bool within(int64_t index, size_t count) {
    if (index >= 0 && (uint64_t)index < count) return true;
    PyErr_SetString(PyExc_IndexError, "a column refers to a row that does not exist");
    return false;
}

// Where a node of the other tree was last copied to, and under which root.
typedef struct {
    uint32_t node, root;
} Copy;

// Lists the other tree's nodes from `node` up to one that is already copied, and gives its copy.
static uint32_t trace_path(const Graft *graft, int64_t node, uint32_t root, const Copy *copies,
                           Buffer *path) {
    path->size = 0;
    if (!within(node, graft->parents.count) || !within(node, graft->labels.count)) return ABSENT;
    for (; node; node = graft->parents.values[node]) {
        if (copies[node].node && copies[node].root == root) return copies[node].node;
        if (!within(graft->labels.values[node], graft->relabel.count) ||
            !within(graft->parents.values[node], (size_t)node) || !PUSH(int64_t, *path, node))
            return ABSENT;
    }
    return root;
}

static uint32_t graft_row(Tree *tree, const Graft *graft, size_t row, Copy *copies, Buffer *path) {
    if (!within((int64_t)row, graft->groups.count)) return ABSENT;
    int64_t group = graft->groups.values[row];
    if (!within(group, graft->group_roots.count) ||
        !within(graft->group_roots.values[group], ITEM_COUNT(Node, tree->nodes)))
        return ABSENT;
    uint32_t root = (uint32_t)graft->group_roots.values[group];
    uint32_t node = trace_path(graft, graft->nodes.values[row], root, copies, path);
    size_t depth = ITEM_COUNT(int64_t, *path);
    for (size_t at = 0; at < depth && node != ABSENT; at++) {
        int64_t old = ITEMS(int64_t, *path)[graft->reverse ? at : depth - 1 - at];
        node = tree_child(tree, node, (uint32_t)graft->relabel.values[graft->labels.values[old]]);
        if (!graft->reverse) copies[old] = (Copy){node, root};
    }
    return node;
}

static PyObject *tree_graft(PyObject *self, PyObject *args) {
    Graft graft;
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&O&p", column_converter, &graft.parents, column_converter,
                          &graft.labels, column_converter, &graft.relabel, column_converter,
                          &graft.nodes, column_converter, &graft.groups, column_converter,
                          &graft.group_roots, &graft.reverse))
        return NULL;
    Copy *copies = calloc(graft.parents.count + 1, sizeof(Copy));
    Buffer grafted = {.failed = !copies}, path = {0};
    for (size_t row = 0; row < graft.nodes.count && !grafted.failed; row++) {
        uint32_t node = graft_row((Tree *)self, &graft, row, copies, &path);
        grafted.failed = node == ABSENT || !PUSH(int64_t, grafted, node);
    }
    free(copies);
    buffer_free(&path);
    PyBuffer_Release(&graft.parents.view);
    PyBuffer_Release(&graft.labels.view);
    PyBuffer_Release(&graft.relabel.view);
    PyBuffer_Release(&graft.nodes.view);
    PyBuffer_Release(&graft.groups.view);
    PyBuffer_Release(&graft.group_roots.view);
    return take_bytes(&grafted);
}

static PyObject *tree_weight_under(PyObject *self, PyObject *args) {
    const Node *all = ITEMS(Node, ((Tree *)self)->nodes);
    size_t count = ITEM_COUNT(Node, ((Tree *)self)->nodes);
    unsigned label;
    Column nodes, weights;
    if (!PyArg_ParseTuple(args, "IO&O&", &label, column_converter, &nodes, column_converter,
                          &weights))
        return NULL;
    bool *is_under = calloc(count, sizeof(bool));
    uint64_t weight = 0;
    if (is_under) {
        for (size_t at = 1; at < count; at++)
            is_under[at] = all[at].parent ? is_under[all[at].parent] : all[at].label == label;
        for (size_t row = 0; row < nodes.count && row < weights.count; row++)
            if ((uint64_t)nodes.values[row] < count && is_under[nodes.values[row]])
                weight += (uint64_t)weights.values[row];
    }
    PyObject *result = is_under ? PyLong_FromUnsignedLongLong(weight) : PyErr_NoMemory();
    free(is_under);
    PyBuffer_Release(&nodes.view);
    PyBuffer_Release(&weights.view);
    return result;
}

static PyObject *tree_columns(PyObject *self, PyObject *Py_UNUSED(args)) {
    const Tree *tree = (Tree *)self;
    size_t count = ITEM_COUNT(Node, tree->nodes);
    int64_t *values[2];
    PyObject *columns = new_columns(values, 2, count);
    for (size_t at = 0; columns && at < count; at++) {
        values[0][at] = ITEMS(Node, tree->nodes)[at].parent;
        values[1][at] = ITEMS(Node, tree->nodes)[at].label;
    }
    return columns;
}

static PyMethodDef tree_methods[] = {
    {"add_path", tree_add_path, METH_VARARGS, NULL},
    {"graft", tree_graft, METH_VARARGS, NULL},
    {"weight_under", tree_weight_under, METH_VARARGS, NULL},
    {"columns", tree_columns, METH_NOARGS, NULL},
    {"preorder", tree_preorder, METH_VARARGS, NULL},
    {0},
};
static PyType_Slot tree_slots[] = {
    {Py_tp_new, tree_new}, {Py_tp_dealloc, tree_dealloc}, {Py_tp_methods, tree_methods}, {0}};
PyType_Spec tree_spec = {"jfrtool.formats._decoder.Tree", sizeof(Tree), 0, 0, tree_slots};
