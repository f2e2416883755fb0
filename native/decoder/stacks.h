// Resolves one chunk's stack traces to nodes of the tree, each trace and method only once.
#pragma once

#include "decoder/chunk.h"
#include "decoder/frames.h"

enum { COMMON_FRAME_TYPES = 8 };

typedef struct {
    uint8_t labelled; // a bit for each of `labels`
    uint32_t owner, name, descriptor;
    Marked labels[COMMON_FRAME_TYPES]; // by the frame type's key, where lines are not kept
} Method;

typedef struct {
    Marked node;         // its id is 0 until the trace is resolved
    uint32_t top_method; // an index into `methods`
} Trace;

// Field positions are -1 where a type lacks the field.
typedef struct {
    Chunk *chunk;
    FrameTable *table;
    Slot *frame_slots, *slots;
    Buffer path; // of Marked: the labels of the trace being resolved

    const Type *trace_type;
    const Pool *trace_pool;
    Trace *traces; // by entry
    Trace no_trace;
    int truncated_field, frames_field;

    const Type *frame_type;
    int method_field, line_field, frame_type_field;

    const Type *method_type;
    const Pool *method_pool;
    int owner_field, name_field, descriptor_field;
    Buffer methods;            // of Method; the first stands for a missing one
    uint32_t *method_of_entry; // 0 until it is resolved
} Stacks;

// `trace_type` may be null. Free the result even on failure.
bool stacks_init(Stacks *stacks, Chunk *chunk, FrameTable *table, const Type *trace_type);
void stacks_free(Stacks *stacks);

// Null on failure. A trace that is missing or empty is the one frame that says so.
const Trace *stacks_trace(Stacks *stacks, uint64_t key);

// Each gives `node` with a leaf added, or as it is if the field refers to nothing.
Marked stacks_add_class(Stacks *stacks, Marked node, const Field *field, const Slot *slot);
Marked stacks_add_method(Stacks *stacks, Marked node, uint32_t method);

// An index into `methods`, or ABSENT on failure.
uint32_t stacks_method(Stacks *stacks, uint64_t key);
