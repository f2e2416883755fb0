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

// These two may run in a signal handler.
bool is_system_module(const Module *module);
// Gives such frames ORIGIN_INTERPRETER. `roles` is by module.
void fold_frames(Frame *frames, size_t count, const atomic_uchar *roles, bool ends_in_builtin);

// For the writer. Where the frame has a symbol, that can overrule its position.
bool is_folded(const Frame *frame, const char *symbol);
