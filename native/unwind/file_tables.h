// The unwind tables that only a module's file leads to: `.debug_frame`, which is not loaded, an
// `.eh_frame` that has no search table, as in a static program, and Go's table. Until they are
// read, a walk does without. Only `file_tables_find` may run in a signal handler.
#pragma once

#include "unwind/go_table.h"
#include "unwind/modules.h"
#include "unwind/spans.h"

typedef struct {
    Range section; // in the target, or for `.debug_frame` in a copy
    Span *spans;
    size_t count;
} FrameIndex;

typedef struct FileTables {
    FrameIndex eh_frame, debug_frame;
    GoTable go;
} FileTables;

// Reads the files of the modules that were met since the last call. Call it before the first walk
// too: it then looks for the modules that could hardly be walked without. `proc_folder` is the
// target's, such as /proc/thread-self.
void file_tables_update(Modules *modules, const Memory *memory, const char *proc_folder);
// No walk may be under way.
void file_tables_free(Modules *modules);

// Whether a walk through the module is likely to need them.
bool file_tables_may_be_needed(const Module *module, View *view);
// False if the file is not the module's.
bool file_tables_read(Module *module, View *view, const Memory *file);

// As `eh_frame_find`.
bool file_tables_find(const FileTables *tables, View *view, uintptr_t bias, uintptr_t pc, Fde *fde);
