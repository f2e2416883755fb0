// The files behind a target's modules, with their symbols. A library that is loaded many times is
// many modules but one entry here. Not for signal handlers.
#pragma once

#include "unwind/modules.h"
#include "unwind/symbols.h"
#include "writer/perf_map.h"

typedef struct {
    Digest identity;
    BuildId build_id;
    bool is_unreadable; // so it has no symbols
    Symbols symbols;
    const char *name; // the end of `path`
    char path[PATH_MAX];
} Library;

// Set the first three or four; the rest starts as zero.
typedef struct {
    const char *proc_folder; // the target's, such as /proc/thread-self
    uintptr_t vdso_start;
    Memory vdso;
    // For another process, whose files are not where its paths say.
    bool (*load_elsewhere)(const char *proc_folder, Library *library, const Module *module);
    PerfMap generated; // for the code that is in no file
    size_t count;
    Library *entries[MOST_MODULES];
    Library *of_module[MOST_MODULES];
} Libraries;

// Reads the file on first use. Null if memory runs out.
const Library *libraries_get(Libraries *libraries, const Modules *modules, size_t module);
void libraries_free(Libraries *libraries);
