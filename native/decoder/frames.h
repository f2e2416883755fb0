// The frames seen so far in all chunks. Python names and numbers each; this remembers the answer.
#pragma once

#include "decoder/cursor.h"
#include "decoder/tree.h"

// What a frame stands for. `selector.py` has the same order.
typedef enum { ROLE_METHOD, ROLE_CLASS, ROLE_TRUNCATED, ROLE_NO_STACK, ROLE_ALL_OMITTED } Role;

enum { OWNER, NAME, DESCRIPTOR, SUBJECT_TEXTS };

// A method of which nothing is known, or a frame type likewise.
enum { BLANK_SUBJECT = 0 };

// A node of the tree or the label of a frame, with the filters' marks: for a node, those of every
// frame on its path.
typedef struct {
    uint32_t id;
    uint32_t marks;
} Marked;

enum { MARK_INCLUDED = 1, MARK_EXCLUDED = 2 };

// In place of a label's id: the frame makes no node. `selector.py` has the same number.
#define OMITTED (ABSENT - 1)

#define FAILED ((Marked){ABSENT, 0})

typedef struct {
    PyObject ob_base;
    Tree *tree;
    PyObject *label_frame;
    int keeps_lines;
    Buffer scratch;
    Interner subjects; // a role, and then its texts as they are encoded in a chunk
    IdMap typed;       // numbers each subject with each frame type
    IdMap label_of;    // by that number and the line
    Buffer labels;     // of Marked
} FrameTable;

extern PyType_Spec frame_table_spec;

// Numbers a method, class or marker. Each cursor is at a string, or failed. ABSENT on failure.
uint32_t frame_table_subject(FrameTable *table, Role role, const Cursor *texts, int count);

// A position in `labels`, or ABSENT on failure. The frame type is numbered as a subject.
uint32_t frame_table_label(FrameTable *table, uint32_t subject, uint32_t frame_type, int32_t line);

// Gives FAILED if either argument has, so calls can be chained.
static inline Marked frame_table_extend(FrameTable *table, Marked node, uint32_t label) {
    if (node.id == ABSENT || label == ABSENT) return FAILED;
    Marked frame = ITEMS(Marked, table->labels)[label];
    uint32_t child = frame.id == OMITTED ? node.id : tree_child(table->tree, node.id, frame.id);
    return (Marked){child, node.marks | frame.marks};
}
