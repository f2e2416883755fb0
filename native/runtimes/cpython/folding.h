// Which native frames are only the interpreter at work. Converters leave those out.
//
// The position decides, so that a stripped interpreter does as well as any: what leads to a Python
// frame or into another library is folded, and so is what carries out an instruction. What a call
// of a built-in function runs is kept, since that is where the time goes.
#pragma once

#include "unwind/frame.h"
#include "unwind/modules.h"

typedef enum {
    MODULE_UNSEEN,
    MODULE_OTHER,
    MODULE_SYSTEM, // libc and the like, which built-in functions use too
    MODULE_INTERPRETER,
} ModuleRole;

// These may run in a signal handler.
bool is_system_module(const Module *module);
// How many frames at the leaf may be those of a built-in function. `roles` is by module.
size_t count_builtin_frames(const Frame *frames, size_t count, const atomic_uchar *roles);
// Gives the interpreter's frames ORIGIN_INTERPRETER.
void fold_frames(Frame *frames, size_t count, const atomic_uchar *roles);

// For the writer. Where the frame has a symbol, that can overrule its position.
bool is_folded(const Frame *frame, const char *symbol);
