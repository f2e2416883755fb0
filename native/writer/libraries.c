#include "sampler/platform.h"
#if HAS_SAMPLER

#include "writer/libraries.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "sampler/pages.h"
#include "writer/bytes.h"

// The kernel's name for the file that is mapped at `address`; `path` is kept if there is none.
static void find_mapped_path(const Libraries *libraries, uintptr_t address, char *path) {
    char name[64], block[4096];
    snprintf(name, sizeof name, "%s/maps", libraries->proc_folder);
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return;
    Bytes maps = {0};
    put_bytes(&maps, "\n", 1);
    for (ssize_t size; (size = read(fd, block, sizeof block)) > 0;)
        put_bytes(&maps, block, (size_t)size);
    put_bytes(&maps, "", 1);
    close(fd);

    snprintf(name, sizeof name, "\n%08" PRIxPTR "-", address);
    const char *line = maps.failed ? NULL : strstr((char *)maps.data, name);
    const char *start = line ? strpbrk(line + 1, "/\n") : NULL;
    if (start && *start == '/') snprintf(path, PATH_MAX, "%.*s", (int)strcspn(start, "\n"), start);
    bytes_free(&maps);

    static const char mark[] = " (deleted)";
    size_t length = strlen(path), mark_length = strlen(mark);
    if (length > mark_length && strcmp(path + length - mark_length, mark) == 0)
        path[length - mark_length] = 0;
}

// A file that was replaced since it was loaded would give wrong names, so it is refused.
static bool load_from(Library *library, const Module *module, const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return false;
    Memory file = file_memory(fd);
    bool loaded = module_starts_as(module, &file) &&
                  symbols_load(&library->symbols, &file, &module->build_id);
    close(fd);
    return loaded;
}

static bool load_debug_file(Library *library, const Module *module) {
    char id[BUILD_ID_TEXT_SIZE], path[128];
    if (!module->build_id.size) return false;
    build_id_to_text(&module->build_id, id);
    snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    if (load_from(library, module, path) && library->symbols.count) return true;
    symbols_free(&library->symbols);
    return false;
}

static bool load(const Libraries *libraries, Library *library, const Module *module) {
    snprintf(library->path, PATH_MAX, "%s", module->is_executable ? "[program]" : module->path);
    if (module->start == libraries->vdso_start)
        return symbols_load(&library->symbols, &libraries->vdso, &module->build_id);
    if (libraries->load_elsewhere)
        return libraries->load_elsewhere(libraries->proc_folder, library, module);
    if (library->path[0] != '/') find_mapped_path(libraries, module->start, library->path);
    if (load_debug_file(library, module) || load_from(library, module, library->path)) return true;
    if (module->is_executable) {
        char link[64];
        snprintf(link, sizeof link, "%s/exe", libraries->proc_folder);
        if (load_from(library, module, link)) return true;
        // Under an emulator, /proc describes the emulator.
        const char *started = (const char *)getauxval(AT_EXECFN);
        if (!started || !load_from(library, module, started)) return false;
        snprintf(library->path, PATH_MAX, "%s", started);
        return true;
    }
    // It may be gone from memory by now, and the mapping another file's.
    snprintf(library->path, PATH_MAX, "%s", module->path);
    return load_from(library, module, library->path);
}

static Library *find_or_add(Libraries *libraries, const Module *module) {
    Digest identity = digest_bytes(module->first_block, &module->build_id, sizeof(BuildId));
    identity = digest_bytes(identity, module->path, strlen(module->path));
    for (size_t index = 0; index < libraries->count; index++)
        if (digests_equal(libraries->entries[index]->identity, identity))
            return libraries->entries[index];

    Library *library = pages_allocate(sizeof *library);
    if (!library) return NULL;
    library->identity = identity;
    library->build_id = module->build_id;
    library->is_unreadable = !load(libraries, library, module);
    const char *slash = strrchr(library->path, '/');
    library->name = slash ? slash + 1 : library->path;
    return libraries->entries[libraries->count++] = library;
}

const Library *libraries_get(Libraries *libraries, const Modules *modules, size_t module) {
    Library **known = &libraries->of_module[module];
    if (!*known) *known = find_or_add(libraries, &modules->entries[module]);
    return *known;
}

void libraries_free(Libraries *libraries) {
    perf_map_free(&libraries->generated);
    while (libraries->count) {
        Library *library = libraries->entries[--libraries->count];
        symbols_free(&library->symbols);
        pages_free(library, sizeof *library);
    }
}

#endif
