#include "sampler/platform.h"
#if HAS_SAMPLER

#include "writer/kernel_symbols.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "writer/types.h"

// A large kernel has a fifth as many. No function is nearly so long.
enum { MOST_SYMBOLS = 1 << 19, LONGEST_FUNCTION = 1 << 17 };

typedef struct __attribute__((packed)) {
    uint64_t address;
    uint32_t name;
} Entry;

static size_t entry_count(const KernelSymbols *symbols) {
    return symbols->entries.size / sizeof(Entry);
}

static const char *find_name(const KernelSymbols *symbols, uint64_t address) {
    const Entry *entries = (const Entry *)symbols->entries.data;
    size_t low = 0, high = entry_count(symbols);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (entries[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || address - entries[low - 1].address > LONGEST_FUNCTION) return "[kernel]";
    return (const char *)symbols->names.data + entries[low - 1].name;
}

static void name_frame(Namer *namer, const Frame *frame, FrameName *name) {
    *name = (FrameName){.name = find_name((KernelSymbols *)namer, frame->function),
                        .descriptor = KERNEL_DESCRIPTOR,
                        .type = FRAME_KERNEL};
}

// As in `ffffffff81000000 T name\t[module]`.
static void add_line(KernelSymbols *symbols, char *line) {
    static const char padding[] = "__pfx_";
    char *rest;
    Entry entry = {strtoull(line, &rest, 16), (uint32_t)symbols->names.size};
    if (!entry.address || strlen(rest) < 4 || !strchr("tTwW", rest[1])) return;
    char *name = rest + 3;
    if (strncmp(name, padding, strlen(padding)) == 0) return;
    name[strcspn(name, "\t")] = 0;
    put_bytes(&symbols->names, name, strlen(name) + 1);
    put_bytes(&symbols->entries, &entry, sizeof entry);
}

static void read_lines(KernelSymbols *symbols, int fd) {
    char text[8192];
    size_t kept = 0;
    for (ssize_t size; entry_count(symbols) < MOST_SYMBOLS &&
                       (size = read(fd, text + kept, sizeof text - kept)) > 0;) {
        char *line = text, *end = text + kept + size;
        for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1) {
            *stop = 0;
            add_line(symbols, line);
        }
        kept = (size_t)(end - line);
        memmove(text, line, kept);
    }
}

// Shell's way, which needs no memory and is quick on a table where only modules are out of order.
static void sort(Entry *entries, size_t count) {
    for (size_t gap = count; gap > 1;) {
        gap = gap / 3 + 1;
        for (size_t next = gap; next < count; next++) {
            Entry moved = entries[next];
            size_t at = next;
            for (; at >= gap && entries[at - gap].address > moved.address; at -= gap)
                entries[at] = entries[at - gap];
            entries[at] = moved;
        }
    }
}

void kernel_symbols_start(KernelSymbols *symbols) {
    *symbols = (KernelSymbols){.namer.name_frame = name_frame};
}

bool kernel_symbols_load(KernelSymbols *symbols) {
    int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    read_lines(symbols, fd);
    close(fd);
    if (symbols->entries.failed || symbols->names.failed) kernel_symbols_free(symbols);
    sort((Entry *)symbols->entries.data, entry_count(symbols));
    return entry_count(symbols);
}

void kernel_symbols_free(KernelSymbols *symbols) {
    bytes_free(&symbols->entries);
    bytes_free(&symbols->names);
    kernel_symbols_start(symbols);
}

#endif
