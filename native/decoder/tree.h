// Stacks as a tree of (parent, label) nodes. Node 0 is the root, and a parent precedes its child.
#pragma once

#include "decoder/binding.h"
#include "decoder/tables.h"

typedef struct {
    uint32_t parent;
    uint32_t label;
    uint32_t recent_child : 31; // most nodes have one child, which then needs no hashing
    uint32_t has_several : 1;
} Node;

typedef struct {
    uint32_t hash; // of the parent and label
    uint32_t node; // 0 in an empty slot
} ChildSlot;

typedef struct {
    PyObject ob_base;
    Buffer nodes; // of Node
    // A hash table of the nodes that have siblings. An IdMap would take twice the cache.
    ChildSlot *slots;
    size_t used_slots;
    int slot_bits;
} Tree;

extern PyType_Spec tree_spec;

uint32_t tree_other_child(Tree *tree, uint32_t parent, uint32_t label);

// Finds or adds a child. ABSENT on failure.
static inline uint32_t tree_child(Tree *tree, uint32_t parent, uint32_t label) {
    const Node *nodes = ITEMS(Node, tree->nodes);
    uint32_t recent = nodes[parent].recent_child;
    return recent && nodes[recent].label == label ? recent : tree_other_child(tree, parent, label);
}

PyObject *tree_preorder(PyObject *self, PyObject *args);
