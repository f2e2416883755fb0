// Reads a StackMapTable, in which most frames say only how they differ from the one before.
#pragma once

#include "runtimes/jvm/tracing/method_code.h"

enum { FULL_FRAME = 255 };

// As in the table, a long or a double is one entry.
typedef struct {
    SlotType *entries;
    size_t count, capacity;
} TypeList;

typedef struct {
    size_t offset;
    TypeList locals, stack;
    size_t frames_read, frames_left;
    Slice rest; // fails if the table is damaged
} StackMap;

// Starts at the frame that the method's descriptor implies, and adds the constants for that.
void stack_map_open(StackMap *map, const MethodCode *method);
bool stack_map_next(StackMap *map);
// False if anything went wrong.
bool stack_map_close(StackMap *map);
