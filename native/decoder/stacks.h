// Resolves one chunk's stack traces to nodes of the tree, each trace and method only once.
#pragma once

#include "decoder/chunk.h"
#include "decoder/frames.h"

typedef struct {
    Marked node; // its id is 0 until the trace is resolved
    // The class that was last added on top, and the node that this gave. It is mostly the same.
    const Type *class_type;
    uint64_t class_key;
    Marked with_class;
} Trace;

// A frame of the trace that was resolved last.
typedef struct {
    uint32_t bytes; // from the frame's start to the trace's end
    uint32_t label;
    Marked node;
} Level;

// Field positions are -1 where a type lacks the field.
typedef struct Stacks {
    Chunk *chunk;
    FrameTable *table;
    Slot *slots;

    const Type *trace_type;
    const Pool *trace_pool;
    Trace *traces; // by entry
    Trace no_trace;
    int truncated_field, frames_field;

    // One trace after another mostly has the same root end, in the same bytes.
    Buffer levels; // of Level, by depth; the first is the root
    const uint8_t *last_end;

    const Type *frame_type;
    int method_field, line_field, frame_type_field;
    bool has_usual_frames;
    IdMap label_of_bytes; // for usual frames
    IdMap type_subjects;  // by the frame type's key

    const Type *method_type;
    const Pool *method_pool;
    uint32_t *method_subjects; // by entry; 0 until it is resolved
    int text_fields[SUBJECT_TEXTS];

    const Type *class_type;
    IdMap class_labels; // by key: 0 for a class with no name, or the label plus one
} Stacks;

// Makes `chunk->stacks` ready for this table and type, which may be null.
bool stacks_prepare(Chunk *chunk, FrameTable *table, const Type *trace_type);
void stacks_free(Stacks *stacks);

// The trace with that key, which may be missing. Finding many before resolving them lets their
// memory be fetched at the same time.
static inline Trace *stacks_find(Stacks *stacks, uint64_t key) {
    uint32_t entry = idmap_get(&stacks->trace_pool->by_key, key);
    if (entry == ABSENT) {
        stacks->chunk->unresolved_stacks += key != 0;
        return &stacks->no_trace;
    }
    PREFETCH(&stacks->traces[entry].node);
    PREFETCH(&stacks->traces[entry].with_class);
    return &stacks->traces[entry];
}

void stacks_prefetch_frames(const Stacks *stacks, const Trace *trace);

// Sets the trace's node, or fails it. One that is missing or empty is the one frame that says so.
void stacks_resolve(Stacks *stacks, Trace *trace);

// Each gives the trace's node with a leaf added, or as it is if the key refers to nothing.
Marked stacks_add_other_class(Stacks *stacks, Trace *trace, const Type *type, uint64_t key);
Marked stacks_add_method(Stacks *stacks, Trace *trace, uint64_t key, bool unless_on_top);

static inline Marked stacks_add_class(Stacks *stacks, Trace *trace, const Type *type,
                                      uint64_t key) {
    if (trace->class_type == type && trace->class_key == key) return trace->with_class;
    return stacks_add_other_class(stacks, trace, type, key);
}
