#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "outside/roots.h"
#include "unwind/eh_frame.h"
#include "unwind/file_tables.h"

// The loader's path may lead through links, which would be followed from the wrong root. Returns
// the end of the module's first mapping, or zero.
static uintptr_t find_mapping(const char *proc_folder, uintptr_t start, char path[PATH_MAX]) {
    static const char mark[] = " (deleted)";
    char name[64], *line = NULL, *rest;
    snprintf(name, sizeof name, "%s/maps", proc_folder);
    FILE *maps = fopen(name, "re");
    if (!maps) return 0;
    uintptr_t end = 0;
    for (size_t capacity = 0; !end && getline(&line, &capacity, maps) > 0;) {
        if (strtoull(line, &rest, 16) != start || !strchr(rest, '/')) continue;
        end = (uintptr_t)strtoull(rest + 1, NULL, 16);
        const char *file = strchr(rest, '/');
        size_t length = strcspn(file, "\n");
        if (length > strlen(mark) && memcmp(file + length - strlen(mark), mark, strlen(mark)) == 0)
            length -= strlen(mark);
        snprintf(path, PATH_MAX, "%.*s", (int)length, file);
    }
    free(line);
    fclose(maps);
    return end;
}

// Refuses a file that is not the module's.
typedef struct {
    bool (*take)(const Memory *file, void *context);
    void *context;
} Taker;

static bool offer(int fd, Taker taker) {
    if (fd < 0) return false;
    Memory file = file_memory(fd);
    bool is_taken = taker.take(&file, taker.context);
    close(fd);
    return is_taken;
}

// After chroot, the kernel's paths start at our root.
static bool offer_from_roots(const char *proc_folder, const char *path, Taker taker) {
    char root[64];
    snprintf(root, sizeof root, "%s/root", proc_folder);
    return offer(root_open_file(root, path), taker) || offer(root_open_file("/", path), taker);
}

static bool offer_link(const char *proc_folder, const char *name, Taker taker) {
    char link[96];
    snprintf(link, sizeof link, "%s/%s", proc_folder, name);
    return offer(reopen_regular_file(open(link, O_PATH | O_CLOEXEC)), taker);
}

// Only root may open a mapping. Sets `path` if the module is still mapped.
static bool offer_own_file(const char *proc_folder, const Module *module, char path[PATH_MAX],
                           Taker taker) {
    char mapping[64];
    uintptr_t end = find_mapping(proc_folder, module->start, path);
    snprintf(mapping, sizeof mapping, "map_files/%" PRIxPTR "-%" PRIxPTR, module->start, end);
    return offer_link(proc_folder, mapping, taker) ||
           (module->is_executable && offer_link(proc_folder, "exe", taker)) ||
           (path[0] == '/' && offer_from_roots(proc_folder, path, taker));
}

typedef struct {
    Library *library;
    const Module *module;
} SymbolsJob;

static bool take_symbols(const Memory *file, void *context) {
    const SymbolsJob *job = context;
    return module_starts_as(job->module, file) &&
           symbols_load(&job->library->symbols, file, &job->module->build_id);
}

static bool take_debug_symbols(const Memory *file, void *context) {
    Symbols *symbols = &((SymbolsJob *)context)->library->symbols;
    if (take_symbols(file, context) && symbols->count) return true;
    symbols_free(symbols);
    return false;
}

static bool load_debug_file(const char *proc_folder, SymbolsJob *job) {
    char id[BUILD_ID_TEXT_SIZE], path[128];
    if (!job->module->build_id.size) return false;
    build_id_to_text(&job->module->build_id, id);
    snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    return offer_from_roots(proc_folder, path, (Taker){take_debug_symbols, job});
}

bool files_load_library(const char *proc_folder, Library *library, const Module *module) {
    SymbolsJob job = {library, module};
    bool is_loaded = load_debug_file(proc_folder, &job);
    if (is_loaded)
        find_mapping(proc_folder, module->start, library->path);
    else
        is_loaded = offer_own_file(proc_folder, module, library->path, (Taker){take_symbols, &job});
    // As in a recording from inside, it goes by the name that the loader was given.
    if (module->path[0] == '/') snprintf(library->path, PATH_MAX, "%s", module->path);
    return is_loaded;
}

typedef struct {
    Module *module;
    View view;
} TablesJob;

static bool take_tables(const Memory *file, void *context) {
    TablesJob *job = context;
    return file_tables_read(job->module, &job->view, file);
}

void files_read_tables(const char *proc_folder, const Target *target, size_t index) {
    TablesJob job = {.module = &target->modules->entries[index]};
    if (job.module->is_file_read) return;
    job.module->is_file_read = true;
    view_reset(&job.view, &target->memory);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", job.module->path);
    offer_own_file(proc_folder, job.module, path, (Taker){take_tables, &job});
}

void files_survey(const char *proc_folder, const Target *target) {
    View view;
    ModuleSearch search;
    view_reset(&view, &target->memory);
    modules_survey(target->modules, &view, &search, file_tables_may_be_needed);
    for (size_t index = 0; index < modules_count(target->modules); index++)
        files_read_tables(proc_folder, target, index);
}

#endif
