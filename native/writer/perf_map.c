#include "sampler/platform.h"
#if HAS_SAMPLER

#include "writer/perf_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "sampler/kernel.h"
#include "sampler/pages.h"
#include "writer/types.h"

// A function is linked into the chain of each block that it touches, ahead of older ones.
enum { CODE_BLOCK = 2048, BUCKET_COUNT = 1 << 16 };
// These bound the memory and the time that a file can take.
enum { LARGEST_FUNCTION = 16 << 20, MOST_BYTES = 64 << 20, LONGEST_CHAIN = 4096 };
enum { MOST_READ_AT_ONCE = 32 << 20 };

typedef struct {
    uint64_t start;
    uint32_t size, name;
    uint32_t older; // links are numbered from one
} Link;

static uint32_t *bucket_of(const PerfMap *map, uint64_t block) {
    return &map->buckets[scramble(block) % BUCKET_COUNT];
}

static void add_function(PerfMap *map, uint64_t start, uint64_t size, const char *name) {
    if (!size || size > LARGEST_FUNCTION || start + size < start || map->names.failed ||
        map->links.size + map->names.size > MOST_BYTES)
        return;
    if (!map->buckets && !(map->buckets = pages_allocate(BUCKET_COUNT * sizeof *map->buckets)))
        return;
    Link link = {start, (uint32_t)size, (uint32_t)map->names.size, 0};
    put_bytes(&map->names, name, strlen(name) + 1);
    for (uint64_t block = start / CODE_BLOCK; block <= (start + size - 1) / CODE_BLOCK; block++) {
        link.older = *bucket_of(map, block);
        put_bytes(&map->links, &link, sizeof link);
        if (map->links.failed || map->names.failed) return;
        *bucket_of(map, block) = (uint32_t)(map->links.size / sizeof link);
    }
}

static void add_line(PerfMap *map) {
    char *size_text, *name;
    uint64_t start = strtoull(map->line, &size_text, 16), size = strtoull(size_text, &name, 16);
    if (*size_text == ' ' && *name == ' ' && name[1]) add_function(map, start, size, name + 1);
}

// A line counts once it is whole. One that is too long is cut.
void perf_map_add(PerfMap *map, const char *text, size_t size) {
    for (const char *each = text; each < text + size; each++) {
        if (*each != '\n') {
            if (map->line_size < sizeof map->line - 1)
                map->line[map->line_size++] = (char)((uint8_t)*each < ' ' ? '?' : *each);
            continue;
        }
        map->line[map->line_size] = 0;
        map->line_size = 0;
        add_line(map);
    }
}

// On the clock of files' times. Zero if it cannot be told.
static uint64_t process_start_ns(const PerfMap *map) {
    enum { START_TIME_FIELD = 22 };
    char text[1024];
    // For a thread's folder this would be the thread's start.
    bool is_own = strcmp(map->proc_folder, "/proc/thread-self") == 0;
    snprintf(text, sizeof text, "%s/stat", is_own ? "/proc/self" : map->proc_folder);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return 0;
    long size = read_at(fd, text, sizeof text - 1, 0);
    close(fd);
    text[size > 0 ? size : 0] = 0;
    const char *before = strrchr(text, ')');
    for (int field = 2; before && field < START_TIME_FIELD; field++)
        before = strchr(before + 1, ' ');
    if (!before) return 0;
    uint64_t since_boot = strtoull(before, NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
    return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) + since_boot;
}

// Not another user's, and not left by an earlier process with the same pid.
static bool is_targets(const PerfMap *map, const struct stat *file) {
    struct stat process;
    bool is_owned = file->st_uid == 0 || file->st_uid == geteuid() ||
                    (stat(map->proc_folder, &process) == 0 && file->st_uid == process.st_uid);
    return S_ISREG(file->st_mode) && is_owned &&
           (file->st_ino == map->inode ||
            from_timespec(file->st_mtim) + NS_PER_SECOND >= process_start_ns(map));
}

static void read_news(PerfMap *map, int fd) {
    struct stat file;
    if (fstat(fd, &file) != 0 || !is_targets(map, &file)) return;
    if (file.st_ino != map->inode || (uint64_t)file.st_size < map->read_size)
        map->read_size = map->line_size = 0;
    map->inode = file.st_ino;
    char block[16 << 10];
    uint64_t limit = map->read_size + MOST_READ_AT_ONCE;
    while (map->read_size < limit && map->links.size + map->names.size <= MOST_BYTES) {
        long size = read_at(fd, block, sizeof block, map->read_size);
        if (size <= 0) break;
        perf_map_add(map, block, (size_t)size);
        map->read_size += (uint64_t)size;
    }
}

static int open_map(const PerfMap *map) {
    char root[64], name[32], path[128];
    snprintf(root, sizeof root, "%s/root", map->proc_folder);
    snprintf(name, sizeof name, "perf-%d.map", map->pid);
    if (map->open_elsewhere) return map->open_elsewhere(root, "/tmp", name);
    snprintf(path, sizeof path, "%s/tmp/%s", root, name);
    return open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
}

static void refresh(PerfMap *map) {
    map->read_ticks = now_ns();
    int fd = open_map(map);
    if (fd < 0) return;
    read_news(map, fd);
    close(fd);
}

static const Link *find(const PerfMap *map, uint64_t address) {
    uint32_t number = map->buckets ? *bucket_of(map, address / CODE_BLOCK) : 0;
    for (int count = 0; number && count < LONGEST_CHAIN; count++) {
        const Link *link = (const Link *)map->links.data + (number - 1);
        if (address - link->start < link->size) return link;
        number = link->older;
    }
    return NULL;
}

Digest perf_map_identify(PerfMap *map, Digest key, uint64_t ticks, const Frame *frames,
                         size_t count) {
    for (const Frame *frame = frames; frame < frames + count; frame++) {
        if (frame->origin != ORIGIN_GENERATED) continue;
        if (ticks > map->read_ticks) refresh(map);
        ticks = 0;
        const Link *link = find(map, frame->function);
        key = digest_number(key, link ? link->name + 1 : 0);
    }
    return key;
}

// Takes a trailing ":number" off the text. Zero if there is none.
static uint32_t cut_number(char *text) {
    char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")]) return 0;
    *colon = 0;
    return (uint32_t)strtoul(colon + 1, NULL, 10) & INT32_MAX;
}

// V8 writes "JS:*name file:line:column", where the mark tells which compiler made the code. All
// the versions of a function get one name, and the file's folder stays out of it.
static bool name_javascript(PerfMap *map, const char *text, FrameName *name) {
    static const char *const kinds[] = {"JS:", "LazyCompile:", "Function:", "Script:", "Eval:"};
    size_t kind = 0;
    while (kind < LENGTH(kinds) && strncmp(text, kinds[kind], strlen(kinds[kind])) != 0) kind++;
    if (kind == LENGTH(kinds)) return false;
    text += strlen(kinds[kind]);
    name->type = *text == '~' ? FRAME_INTERPRETED : FRAME_JIT_COMPILED;
    text += strspn(text, "~^+*'");
    // Both may have spaces, as in "get size /my app/set.js".
    const char *space = strstr(text, " /");
    if (!space && !(space = strrchr(text, ' '))) return false;
    snprintf(map->file, sizeof map->file, "%s", space + 1);
    uint32_t column = cut_number(map->file), line = cut_number(map->file);
    name->line = line ? line : column;
    const char *slash = strrchr(map->file, '/');
    snprintf(map->name, sizeof map->name, "%s%.*s (%.512s:%u)", space == text ? "<anonymous>" : "",
             (int)(space - text), text, slash ? slash + 1 : map->file, (unsigned)name->line);
    name->name = map->name;
    name->source_file = map->file;
    name->language = "javascript";
    return true;
}

static void name_frame(Namer *namer, const Frame *frame, FrameName *name) {
    PerfMap *map = (PerfMap *)namer;
    const Link *link = find(map, frame->function);
    if (!link) return;
    const char *text = (const char *)map->names.data + link->name;
    if (name_javascript(map, text, name)) return;
    name->name = text;
    name->type = FRAME_JIT_COMPILED;
}

Namer *perf_map_start(PerfMap *map, const char *proc_folder, pid_t pid) {
    map->namer.name_frame = name_frame;
    map->proc_folder = proc_folder;
    map->pid = pid;
    return &map->namer;
}

void perf_map_free(PerfMap *map) {
    pages_free(map->buckets, BUCKET_COUNT * sizeof *map->buckets);
    bytes_free(&map->links);
    bytes_free(&map->names);
}

#endif
