// How the writer learns the names of frames and threads that are not native code's.
// Only the writer calls these. The strings need last only until its next call, and may be null.
#pragma once

#include <stdbool.h>

#include "unwind/frame.h"

typedef struct {
    const char *class_name, *name, *descriptor;
    const char *language, *source_file;
    uint32_t modifiers;
    uint32_t line, bytecode_index;
    unsigned type; // FRAME_INTERPRETED, or another of `types.h`
} FrameName;

typedef struct {
    const char *os_name, *java_name;
    uint64_t java_id;
} ThreadName;

// The first member of its owner's state.
typedef struct Namer {
    void (*name_frame)(struct Namer *namer, const Frame *frame, FrameName *name);
    // Optional. `name` comes with the kernel's name, and `handle` is the sample's.
    void (*name_thread)(struct Namer *namer, int tid, uint64_t handle, ThreadName *name);
    // Optional. Whether converters should leave out a native frame, whose symbol may be null.
    bool (*is_folded)(const Frame *frame, const char *symbol);
} Namer;
