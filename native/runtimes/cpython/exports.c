#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/exports.h"

// The module may be unloaded while it is read, and then holds anything.
enum { MOST_STEPS = 1024, LONGEST_NAME = 64 };

static const Range nowhere;

static uintptr_t find_segment(View *view, uintptr_t segments, size_t count, uint32_t type) {
    ElfSegment segment;
    for (size_t index = 0; index < count; index++)
        if (VIEW_READ(view, segments + index * sizeof segment, &segment) && segment.p_type == type)
            return segment.p_vaddr;
    return 0;
}

static Exports read_dynamic(View *view, uintptr_t bias, uintptr_t segments, size_t count) {
    Exports exports = {.view = view, .bias = bias};
    uintptr_t dynamic = find_segment(view, segments, count, PT_DYNAMIC);
    ElfDynamic entry = {0};
    for (size_t index = 0; dynamic && index < MOST_STEPS; index++) {
        if (!VIEW_READ(view, bias + dynamic + index * sizeof entry, &entry) || !entry.d_tag) break;
        // glibc relocates these addresses where it can write them.
        uintptr_t address = entry.d_un.d_ptr < bias ? bias + entry.d_un.d_ptr : entry.d_un.d_ptr;
        if (entry.d_tag == DT_SYMTAB) exports.symbols = address;
        if (entry.d_tag == DT_STRTAB) exports.names = address;
        if (entry.d_tag == DT_GNU_HASH) exports.gnu_hash = address;
        if (entry.d_tag == DT_HASH) exports.sysv_hash = address;
    }
    return exports;
}

Exports exports_of_module(View *view, const Module *module) {
    ElfHeader header;
    if (!VIEW_READ(view, module->start, &header)) return (Exports){0};
    return read_dynamic(view, module->bias, module->start + header.e_phoff, header.e_phnum);
}

Exports exports_of_executable(View *view, const Modules *modules) {
    uintptr_t segments = modules->program_headers;
    size_t count = modules->program_header_count;
    uintptr_t in_file = find_segment(view, segments, count, PT_PHDR);
    return read_dynamic(view, in_file ? segments - in_file : 0, segments, count);
}

static uint32_t number_at(View *view, uintptr_t table, size_t index) {
    uint32_t number;
    return VIEW_READ(view, table + index * sizeof number, &number) ? number : 0;
}

static Range range_if_named(const Exports *exports, uint32_t index, const char *name) {
    ElfSymbol symbol;
    char found[LONGEST_NAME];
    bool is_it = VIEW_READ(exports->view, exports->symbols + index * sizeof symbol, &symbol) &&
                 symbol.st_shndx != SHN_UNDEF &&
                 view_string(exports->view, exports->names + symbol.st_name, found, sizeof found) &&
                 strcmp(found, name) == 0;
    if (!is_it) return nowhere;
    uintptr_t start = exports->bias + symbol.st_value;
    return (Range){start, start + symbol.st_size};
}

static Range find_by_gnu_hash(const Exports *exports, const char *name) {
    uint32_t hash = 5381;
    for (const char *each = name; *each; each++) hash = hash * 33 + (uint8_t)*each;
    View *view = exports->view;
    uintptr_t table = exports->gnu_hash;
    uint32_t bucket_count = number_at(view, table, 0), first = number_at(view, table, 1);
    uintptr_t buckets = table + 16 + number_at(view, table, 2) * sizeof(uintptr_t);
    uint32_t index = bucket_count ? number_at(view, buckets, hash % bucket_count) : 0;
    for (int step = 0; index && step < MOST_STEPS; step++, index++) {
        uint32_t link = number_at(view, buckets, bucket_count + index - first);
        Range found = (link | 1) == (hash | 1) ? range_if_named(exports, index, name) : nowhere;
        if (found.start || link & 1) return found;
    }
    return nowhere;
}

static Range find_by_sysv_hash(const Exports *exports, const char *name) {
    uint32_t hash = 0;
    for (const char *each = name; *each; each++) {
        hash = (hash << 4) + (uint8_t)*each;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    View *view = exports->view;
    uint32_t bucket_count = number_at(view, exports->sysv_hash, 0);
    uintptr_t buckets = exports->sysv_hash + 8;
    uint32_t index = bucket_count ? number_at(view, buckets, hash % bucket_count) : 0;
    for (int step = 0; index && step < MOST_STEPS; step++) {
        Range found = range_if_named(exports, index, name);
        if (found.start) return found;
        index = number_at(view, buckets, bucket_count + index);
    }
    return nowhere;
}

Range exports_find_range(const Exports *exports, const char *name) {
    if (exports->gnu_hash) return find_by_gnu_hash(exports, name);
    return exports->sysv_hash ? find_by_sysv_hash(exports, name) : nowhere;
}

#endif
