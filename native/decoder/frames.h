// The frames seen so far in all chunks. Python names and numbers each; this remembers the answer.
#pragma once

#include "decoder/tree.h"

// What a frame stands for. Python's `Role` has the same order.
typedef enum { ROLE_METHOD, ROLE_CLASS, ROLE_TRUNCATED, ROLE_NO_STACK } Role;

// Texts are numbers from `frame_table_text`, where 0 is a text that is missing.
typedef struct {
    uint32_t role;
    uint32_t owner, name, descriptor, frame_type;
    int32_t line;
} FrameKey;

// A node of the tree or the label of a frame, with the filters' marks: for a node, those of every
// frame on its path.
typedef struct {
    uint32_t id;
    uint32_t marks;
} Marked;

enum { MARK_INCLUDED = 1, MARK_EXCLUDED = 2 };

#define FAILED ((Marked){ABSENT, 0})

typedef struct {
    PyObject ob_base;
    Tree *tree;
    PyObject *label_frame;
    int keeps_lines;
    Interner texts;
    Interner keys;
    Buffer labels; // of Marked, by key
} FrameTable;

extern PyType_Spec frame_table_spec;

// Takes a string as it is encoded in a chunk. ABSENT on failure.
uint32_t frame_table_text(FrameTable *table, const uint8_t *encoded, size_t size);

Marked frame_table_label(FrameTable *table, const FrameKey *key);

// Gives FAILED if either argument is, so calls can be chained.
static inline Marked frame_table_extend(FrameTable *table, Marked node, Marked label) {
    if (node.id == ABSENT || label.id == ABSENT) return FAILED;
    return (Marked){tree_child(table->tree, node.id, label.id), node.marks | label.marks};
}
