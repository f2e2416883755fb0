// The executable and the libraries of a target, each found when a stack first runs through it.
//
// They come from the dynamic loader's list, read as a debugger would: by copying and without its
// lock. So a library is known from its first instruction on, and one that is being unloaded can at
// worst end a walk. Entries are only ever added. Since another library may take an unloaded one's
// place, an entry counts only while its fingerprint is still in memory.
//
// Any number of signal handlers may use one table at once.
#pragma once

#include <limits.h>
#include <stdatomic.h>

#include "sampler/digest.h"
#include "unwind/elf_image.h"

typedef struct {
    atomic_bool is_ready;
    bool is_executable;
    bool is_permanent; // it was loaded with the program, and so is never unloaded
    uintptr_t bias;    // an address in memory minus the same address in the file
    uintptr_t start;   // of the ELF header
    uintptr_t end;
    uintptr_t code_start, code_end;
    uintptr_t entry;           // where the program or the dynamic loader starts
    uintptr_t eh_frame_header; // zero if there is none
    Range exidx;
    BuildId build_id;
    uintptr_t build_id_address;
    // Without a build id, the fingerprint is its first block and its path in the loader's entry.
    Digest first_block;
    atomic_uintptr_t link, path_address;
    struct FileTables *_Atomic tables; // null if it has none, or until its file is read
    bool is_file_read;
    const char *path; // as the loader has it: empty for the executable, and maybe relative
} Module;

enum { MOST_MODULES = 4096, NO_MODULE = MOST_MODULES };

typedef struct {
    uintptr_t program_headers; // the executable's, from the auxiliary vector
    size_t program_header_count;
    uintptr_t vdso_start; // likewise; needed only if the target has no dynamic loader
    bool is_surveyed;
    atomic_size_t count, paths_size;
    // Blocks of code lately found to be in no module, to spare each walk through them a search.
    atomic_uintptr_t strays[1024];
    Module entries[MOST_MODULES];
    char paths[MOST_MODULES * 128];
} Modules;

// Working space, kept off the stack of the sampled thread.
typedef struct {
    Module module;
    char path[PATH_MAX];
    uint8_t fingerprint[BLOCK_SIZE + sizeof(struct link_map) + PATH_MAX];
} ModuleSearch;

// The index of the module whose code holds `pc`, or NO_MODULE.
size_t modules_find(Modules *modules, View *view, ModuleSearch *search, uintptr_t pc);

bool module_is_loaded(const Module *module, View *view, ModuleSearch *search);

// Whether the file starts as the module does, if it has no build id to tell by.
bool module_starts_as(const Module *module, const Memory *file);

// Adds those of the loaded modules that are wanted.
void modules_survey(Modules *modules, View *view, ModuleSearch *search,
                    bool (*is_wanted)(const Module *module, View *view));

static inline size_t modules_count(const Modules *modules) {
    size_t count = modules->count;
    return count < MOST_MODULES ? count : MOST_MODULES;
}

// Call now and then: a library may have been loaded where stray code was.
void modules_forget_strays(Modules *modules);

static inline bool module_has_code_at(const Module *module, uintptr_t pc) {
    return pc >= module->code_start && pc < module->code_end;
}

static inline bool module_has_entry_code_at(const Module *module, uintptr_t pc) {
    enum { ENTRY_CODE_SIZE = 128 };
    return pc - module->entry < ENTRY_CODE_SIZE;
}
