#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/file_tables.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "sampler/pages.h"

// Counts the entries for the module's code, and lists as many as `index` has room for. The linker
// leaves those of functions that it dropped.
static size_t list_entries(const FrameSection *section, const Module *module, FrameIndex *index) {
    size_t count = 0;
    Fde fde;
    for (uintptr_t at = section->range.start, next; (next = eh_frame_next(section, at));
         at = next) {
        if (!eh_frame_read(section, at, &fde) || !fde.function_size ||
            !module_has_code_at(module, fde.function_start))
            continue;
        if (count < index->count)
            index->spans[count] = (Span){fde.function_start - module->bias,
                                         (uint32_t)fde.function_size,
                                         {.entry = (uint32_t)(at - section->range.start)}};
        count++;
    }
    return count;
}

static void build_index(const FrameSection *section, const Module *module, FrameIndex *index) {
    index->section = section->range;
    size_t count = list_entries(section, module, index);
    if (!count || !(index->spans = pages_allocate(count * sizeof(Span)))) return;
    index->count = count;
    list_entries(section, module, index);
    spans_sort(index->spans, count);
}

static void read_debug_frame(const ElfFile *file, const Module *module, FrameIndex *index) {
    ElfSection section;
    if (!elf_file_find(file, ".debug_frame", &section)) return;
    void *copy = pages_allocate(section.sh_size);
    if (!copy) return;
    index->section = (Range){(uintptr_t)copy, (uintptr_t)copy + section.sh_size};
    if (memory_read(file->memory, section.sh_offset, copy, section.sh_size))
        build_index(&(FrameSection){NULL, index->section, module->bias}, module, index);
}

static void free_contents(const FileTables *tables) {
    Range copy = tables->debug_frame.section;
    pages_free((void *)copy.start, copy.end - copy.start);
    pages_free(tables->debug_frame.spans, tables->debug_frame.count * sizeof(Span));
    pages_free(tables->eh_frame.spans, tables->eh_frame.count * sizeof(Span));
}

bool file_tables_read(Module *module, View *view, const Memory *memory) {
    ElfFile file;
    if (!module_starts_as(module, memory) || !elf_file_open(&file, memory, &module->build_id))
        return false;
    FileTables found = {0};
    ElfSection section;
    if (!eh_frame_count(view, module->eh_frame_header) &&
        elf_file_find(&file, ".eh_frame", &section)) {
        uintptr_t start = module->bias + section.sh_addr;
        build_index(&(FrameSection){view, {start, start + section.sh_size}, 0}, module,
                    &found.eh_frame);
    }
    if (!go_table_locate(&file, &found.go)) read_debug_frame(&file, module, &found.debug_frame);
    bool has_any = found.go.function_count || found.eh_frame.count || found.debug_frame.count;
    FileTables *tables = has_any ? pages_allocate(sizeof *tables) : NULL;
    if (tables)
        *tables = found;
    else
        free_contents(&found);
    module->tables = tables;
    return true;
}

typedef struct {
    View view;
    ModuleSearch search;
    char path[PATH_MAX + 64];
} Workspace;

static bool read_path(Module *module, View *view, const char *path) {
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    if (fd < 0) return false;
    Memory file = file_memory(fd);
    bool is_its_file = file_tables_read(module, view, &file);
    close(fd);
    return is_its_file;
}

static void read_module(Module *module, Workspace *space, const char *proc_folder) {
    const char *base = module->is_executable ? "exe" : module->path[0] == '/' ? "root" : "cwd/";
    snprintf(space->path, sizeof space->path, "%s/%s%s", proc_folder, base, module->path);
    if (read_path(module, &space->view, space->path)) return;
    // Under an emulator, /proc describes the emulator.
    read_path(module, &space->view,
              module->is_executable ? (const char *)getauxval(AT_EXECFN) : module->path);
}

// A library that was compiled without tables still has those of its PLT and of libc's start files.
bool file_tables_may_be_needed(const Module *module, View *view) {
    enum { FEW_ENTRIES = 8, EXIDX_ENTRY_SIZE = 8 };
    size_t exidx_count = (module->exidx.end - module->exidx.start) / EXIDX_ENTRY_SIZE;
    return module->is_executable ||
           eh_frame_count(view, module->eh_frame_header) + exidx_count < FEW_ENTRIES;
}

static bool has_unread_file(const Modules *modules) {
    for (size_t index = 0; index < modules_count(modules); index++)
        if (!modules->entries[index].is_file_read) return true;
    return false;
}

void file_tables_update(Modules *modules, const Memory *memory, const char *proc_folder) {
    if (modules->is_surveyed && !has_unread_file(modules)) return;
    Workspace *space = pages_allocate(sizeof *space);
    if (!space) return;
    view_reset(&space->view, memory);
    if (!modules->is_surveyed)
        modules_survey(modules, &space->view, &space->search, file_tables_may_be_needed);
    modules->is_surveyed = true;
    for (size_t index = 0; index < modules_count(modules); index++) {
        Module *module = &modules->entries[index];
        if (!module->is_ready || module->is_file_read) continue;
        read_module(module, space, proc_folder);
        module->is_file_read = true;
    }
    pages_free(space, sizeof *space);
}

void file_tables_free(Modules *modules) {
    for (size_t index = 0; index < modules_count(modules); index++) {
        FileTables *tables = atomic_exchange(&modules->entries[index].tables, NULL);
        if (tables) free_contents(tables);
        pages_free(tables, sizeof *tables);
    }
}

static bool find_in(const FrameIndex *index, View *view, uintptr_t bias, uintptr_t pc, Fde *fde) {
    const Span *span = spans_find(index->spans, index->count, pc - bias);
    FrameSection section = {view, index->section, view ? 0 : bias};
    return span && eh_frame_read(&section, section.range.start + span->entry, fde) &&
           fde_covers(fde, pc);
}

bool file_tables_find(const FileTables *tables, View *view, uintptr_t bias, uintptr_t pc,
                      Fde *fde) {
    return find_in(&tables->eh_frame, view, bias, pc, fde) ||
           find_in(&tables->debug_frame, NULL, bias, pc, fde);
}

#endif
