// A frame as it is taken, before it has a name.
#pragma once

#include <stdint.h>

// Who can name it. The writer names native frames itself, and asks a `Namer` for the others.
typedef enum {
    ORIGIN_NATIVE,
    ORIGIN_KERNEL,
    ORIGIN_GENERATED,   // code in no module; `function` is its address
    ORIGIN_INTERPRETER, // native, and only the interpreter at work
    ORIGIN_PYTHON,
    ORIGIN_JAVA,
    ORIGIN_COUNT,
} FrameOrigin;

// The comments are for native frames, whose offsets count from the start of the module. Other
// origins use the fields as they like, except that `function` must tell their functions apart.
// It is hashed as bytes, so it has no padding.
typedef struct {
    uint16_t origin;
    uint16_t module;   // or NO_MODULE, and then the offsets are zero
    uint32_t offset;   // of the running instruction, or of the last byte of a call
    uint64_t function; // where its unwind entry starts; without one, the same as `offset`
} Frame;
