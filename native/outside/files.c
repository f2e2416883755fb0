#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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

// The target chooses the path, and merely opening a device can have effects.
static int open_regular_file(const char *path) {
    int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0) return -1;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
    struct stat file;
    bool is_regular = fstat(handle, &file) == 0 && S_ISREG(file.st_mode);
    int fd = is_regular ? open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    close(handle);
    return fd;
}

// A file that is not the module's is refused.
static bool load_from(Library *library, const Module *module, const char *folder,
                      const char *name) {
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s%s", folder, name);
    int fd = open_regular_file(path);
    if (fd < 0) return false;
    Memory file = file_memory(fd);
    bool is_loaded = module_starts_as(module, &file) &&
                     symbols_load(&library->symbols, &file, &module->build_id);
    close(fd);
    return is_loaded;
}

static bool load_debug_file(Library *library, const Module *module, const char *root) {
    char id[BUILD_ID_TEXT_SIZE], name[128];
    if (!module->build_id.size) return false;
    build_id_to_text(&module->build_id, id);
    snprintf(name, sizeof name, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    if (load_from(library, module, root, name) && library->symbols.count) return true;
    symbols_free(&library->symbols);
    return false;
}

bool files_load_library(const char *proc_folder, Library *library, const Module *module) {
    char root[64], mapping[64];
    snprintf(root, sizeof root, "%s/root", proc_folder);
    uintptr_t end = find_mapping(proc_folder, module->start, library->path);
    snprintf(mapping, sizeof mapping, "/map_files/%" PRIxPTR "-%" PRIxPTR, module->start, end);
    // Only root may open a mapping. After chroot, the kernel's path starts at our root.
    bool is_loaded = load_debug_file(library, module, root) ||
                     load_debug_file(library, module, "") ||
                     load_from(library, module, proc_folder, mapping) ||
                     (module->is_executable && load_from(library, module, proc_folder, "/exe")) ||
                     load_from(library, module, root, library->path) ||
                     load_from(library, module, "", library->path);
    // As in a recording from inside, it goes by the name that the loader was given.
    if (module->path[0] == '/') snprintf(library->path, PATH_MAX, "%s", module->path);
    return is_loaded;
}

#endif
