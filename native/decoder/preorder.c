// Lays a weighted tree out in depth-first order, the form that every output reads.
#include "decoder/tree.h"

typedef struct {
    int64_t self, total;
    uint32_t size; // of the subtree, counting only nodes with weight
    uint32_t row, next_child_row, depth;
} Placed;

typedef struct {
    uint32_t parent, label, node;
    int64_t weight; // zero when siblings go by label alone
} Sibling;

enum { DEPTHS, LABELS, SELVES, TOTALS, SIZES, PREORDER_COLUMNS };

static int compare_siblings(const void *left, const void *right) {
    const Sibling *a = left, *b = right;
    if (a->parent != b->parent) return a->parent < b->parent ? -1 : 1;
    if (a->weight != b->weight) return a->weight > b->weight ? -1 : 1;
    return a->label < b->label ? -1 : 1;
}

static bool weigh(const Tree *tree, const Column *nodes, const Column *weights, Placed *placed) {
    size_t count = ITEM_COUNT(Node, tree->nodes);
    int64_t room = INT64_MAX;
    for (size_t row = 0; row < nodes->count && row < weights->count; row++) {
        int64_t weight = weights->values[row];
        if ((uint64_t)nodes->values[row] >= count || weight < 0 || weight > room) {
            PyErr_SetString(PyExc_ValueError, "a node or its weight is out of range");
            return false;
        }
        placed[nodes->values[row]].self += weight;
        room -= weight;
    }
    while (count-- > 0) {
        Placed *node = &placed[count], *parent = &placed[ITEMS(Node, tree->nodes)[count].parent];
        node->total += node->self;
        node->size += node->total || !count;
        if (!count) break;
        parent->total += node->total;
        parent->size += node->size;
    }
    return true;
}

static void place(const Node *node, uint32_t index, Placed *placed) {
    Placed *child = &placed[index], *parent = &placed[node->parent];
    child->row = parent->next_child_row;
    child->next_child_row = child->row + 1;
    child->depth = parent->depth + 1;
    parent->next_child_row += child->size;
}

// Only nodes that have siblings need sorting, and they are few.
static bool assign_rows(const Tree *tree, bool heaviest_first, Placed *placed) {
    const Node *nodes = ITEMS(Node, tree->nodes);
    uint32_t count = (uint32_t)ITEM_COUNT(Node, tree->nodes);
    Buffer siblings = {0};
    for (uint32_t at = 1; at < count; at++)
        if (placed[at].size && placed[at].size + 1 != placed[nodes[at].parent].size)
            PUSH(Sibling, siblings, nodes[at].parent, nodes[at].label, at,
                 heaviest_first ? placed[at].total : 0);
    bool sorted = PUSH(Sibling, siblings, ABSENT, 0, 0, 0) && !siblings.failed; // ends the list
    if (sorted) {
        const Sibling *next = ITEMS(Sibling, siblings);
        qsort(siblings.data, ITEM_COUNT(Sibling, siblings), sizeof(Sibling), compare_siblings);
        placed[0].next_child_row = 1;
        for (uint32_t at = 0; at < count; at++) {
            if (at && placed[at].size && !placed[at].row) place(&nodes[at], at, placed);
            for (; next->parent == at; next++) place(&nodes[next->node], next->node, placed);
        }
    }
    buffer_free(&siblings);
    return sorted;
}

static PyObject *fill(const Tree *tree, const Placed *placed) {
    int64_t *values[PREORDER_COLUMNS];
    PyObject *columns = new_columns(values, PREORDER_COLUMNS, placed[0].size);
    if (!columns) return NULL;
    for (size_t at = 0; at < ITEM_COUNT(Node, tree->nodes); at++) {
        const Placed *node = &placed[at];
        if (!node->size) continue;
        values[DEPTHS][node->row] = node->depth;
        values[LABELS][node->row] = ITEMS(Node, tree->nodes)[at].label;
        values[SELVES][node->row] = node->self;
        values[TOTALS][node->row] = node->total;
        values[SIZES][node->row] = node->size;
    }
    return columns;
}

PyObject *tree_preorder(PyObject *self, PyObject *args) {
    const Tree *tree = (Tree *)self;
    Column nodes, weights;
    int heaviest_first;
    if (!PyArg_ParseTuple(args, "O&O&p", column_converter, &nodes, column_converter, &weights,
                          &heaviest_first))
        return NULL;
    Placed *placed = calloc(ITEM_COUNT(Node, tree->nodes), sizeof(Placed));
    bool is_placed = placed && weigh(tree, &nodes, &weights, placed) &&
                     assign_rows(tree, heaviest_first, placed);
    PyObject *columns = is_placed ? fill(tree, placed) : raise_failure();
    free(placed);
    PyBuffer_Release(&nodes.view);
    PyBuffer_Release(&weights.view);
    return columns;
}
