#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/modules.h"

#include "unwind/cpu.h"
#include "unwind/scatter.h"

// The loader's lists can change, and so form a loop, while they are read.
enum { MOST_LINKS = 8192, MOST_DYNAMIC_ENTRIES = 1024 };

static Digest digest_block(const uint8_t *block) {
    return digest_bytes((Digest){0}, block, BLOCK_SIZE);
}

static bool read_fingerprint(View *view, const Module *module, Digest *digest) {
    const uint8_t *block = view_block(view, module->start);
    if (block) *digest = digest_block(block);
    return block;
}

static bool has_fingerprint(const Module *module, const Memory *memory, ModuleSearch *search) {
    struct link_map link;
    char *path = (char *)module->path_address;
    size_t path_size = strlen(module->path) + 1;
    const struct iovec pieces[] = {{(void *)module->start, BLOCK_SIZE},
                                   {(void *)module->link, sizeof link},
                                   {path, path_size}};
    uint8_t *copy = search->fingerprint;
    bool is_copied =
        scatter_is_allowed() && scatter_at_once(memory, pieces, LENGTH(pieces), copy) ==
                                    BLOCK_SIZE + sizeof link + path_size;
    if (!is_copied && !memory_read_pieces(memory, pieces, LENGTH(pieces), copy)) return false;
    memcpy(&link, copy + BLOCK_SIZE, sizeof link);
    return link.l_addr == module->bias && link.l_name == path &&
           memcmp(copy + BLOCK_SIZE + sizeof link, module->path, path_size) == 0 &&
           digests_equal(digest_block(copy), module->first_block);
}

// Of an id as long as a hash, one word tells as much as is needed.
static bool has_build_id(const Module *module, const Memory *memory) {
    enum { SHORTEST_HASH = 16 };
    const BuildId *id = &module->build_id;
    uint32_t words[sizeof id->bytes / sizeof(uint32_t)];
    if (id->size < SHORTEST_HASH)
        return memory_read(memory, module->build_id_address, words, id->size) &&
               memcmp(words, id->bytes, id->size) == 0;
    memcpy(words, id->bytes, sizeof words);
    size_t last = id->size / sizeof *words - 1;
    return memory_holds(memory, module->build_id_address + last * sizeof *words, words[last]);
}

bool module_is_loaded(const Module *module, View *view, ModuleSearch *search) {
    if (module->is_permanent) return true;
    return module->build_id.size ? has_build_id(module, view->memory)
                                 : has_fingerprint(module, view->memory, search);
}

bool module_starts_as(const Module *module, const Memory *file) {
    uint8_t block[BLOCK_SIZE];
    return module->build_id.size || (memory_read(file, 0, block, sizeof block) &&
                                     digests_equal(digest_block(block), module->first_block));
}

static void add_segment(Module *module, View *view, const ElfSegment *segment) {
    uintptr_t start = module->bias + segment->p_vaddr, end = start + segment->p_memsz;
    if (segment->p_type == PT_GNU_EH_FRAME) module->eh_frame_header = start;
    if (segment->p_type == PT_ARM_EXIDX && (int)CPU_ELF_MACHINE == EM_ARM)
        module->exidx = (Range){start, end};
    if (segment->p_type == PT_NOTE && !module->build_id.size)
        module->build_id_address =
            elf_find_build_id(view->memory, start, segment, &module->build_id);
    if (segment->p_type != PT_LOAD) return;
    if (!module->start) module->start = start - start % BLOCK_SIZE;
    module->end = end;
    if (!(segment->p_flags & PF_X)) return;
    if (!module->code_start) module->code_start = start;
    module->code_end = end;
}

static bool describe(Module *module, View *view, uintptr_t bias, uintptr_t segments, size_t count) {
    *module = (Module){.bias = bias};
    for (size_t index = 0; index < count; index++) {
        ElfSegment segment;
        if (!VIEW_READ(view, segments + index * sizeof segment, &segment)) return false;
        add_segment(module, view, &segment);
    }
    ElfHeader header;
    if (VIEW_READ(view, module->start, &header))
        module->entry = cpu_instruction_address(bias + header.e_entry);
    return module->build_id.size || read_fingerprint(view, module, &module->first_block);
}

// The header is at the bias, unless the library was linked for an address other than zero; then
// it is the first one below the dynamic section.
static bool describe_library(Module *module, View *view, const struct link_map *link) {
    enum { MOST_BLOCKS = 4096 };
    ElfHeader header;
    uintptr_t at = link->l_addr, below = (uintptr_t)link->l_ld / BLOCK_SIZE * BLOCK_SIZE;
    for (int tries = 0; !VIEW_READ(view, at, &header) || !elf_is_native(&header); tries++) {
        at = below - (uintptr_t)tries * BLOCK_SIZE;
        if (tries == MOST_BLOCKS || !view_block(view, at)) return false;
    }
    return describe(module, view, link->l_addr, at + header.e_phoff, header.e_phnum);
}

static uintptr_t executable_segment(const Modules *modules, View *view, uint32_t type) {
    ElfSegment segment;
    for (size_t index = 0; index < modules->program_header_count; index++)
        if (VIEW_READ(view, modules->program_headers + index * sizeof segment, &segment) &&
            segment.p_type == type)
            return segment.p_vaddr;
    return 0;
}

// A static program does not list its own headers, but they follow the ELF header.
static uintptr_t executable_bias(const Modules *modules, View *view) {
    uintptr_t headers = executable_segment(modules, view, PT_PHDR);
    if (!headers) headers = executable_segment(modules, view, PT_LOAD) + sizeof(ElfHeader);
    return (modules->program_headers / BLOCK_SIZE - headers / BLOCK_SIZE) * BLOCK_SIZE;
}

static uintptr_t find_rendezvous(const Modules *modules, View *view) {
    uintptr_t dynamic = executable_segment(modules, view, PT_DYNAMIC);
    if (!dynamic) return 0;
    dynamic += executable_bias(modules, view);
    ElfDynamic entry;
    for (size_t index = 0; index < MOST_DYNAMIC_ENTRIES; index++) {
        if (!VIEW_READ(view, dynamic + index * sizeof entry, &entry) || !entry.d_tag) break;
        if (entry.d_tag == DT_DEBUG) return entry.d_un.d_ptr;
    }
    return 0;
}

// Libraries do not overlap, and each has its dynamic section beside its code. So the one at `pc`
// has the nearest dynamic section above (as linkers lay them out) or below (as the vdso is).
typedef struct {
    uintptr_t entry; // in the loader's list
    uintptr_t distance;
    bool is_permanent;
} Neighbour;

enum { ABOVE, BELOW };

// dlopen adds to the end of the first list, so what precedes the loader came with the program.
static void find_neighbours(View *view, uintptr_t rendezvous, uintptr_t pc, Neighbour nearest[2]) {
    nearest[ABOVE] = nearest[BELOW] = (Neighbour){.distance = UINTPTR_MAX};
    size_t budget = MOST_LINKS;
    struct r_debug list;
    for (bool is_first = true; rendezvous && budget && VIEW_READ(view, rendezvous, &list);
         is_first = false) {
        struct link_map link;
        for (uintptr_t at = (uintptr_t)list.r_map; --budget && at && VIEW_READ(view, at, &link);
             at = (uintptr_t)link.l_next) {
            uintptr_t dynamic = (uintptr_t)link.l_ld;
            uintptr_t distance = dynamic > pc ? dynamic - pc : pc - dynamic;
            Neighbour *side = &nearest[dynamic > pc ? ABOVE : BELOW];
            bool is_executable = is_first && at == (uintptr_t)list.r_map;
            if (distance < side->distance && !is_executable)
                *side = (Neighbour){at, distance, false};
            if (is_first && link.l_addr && link.l_addr == list.r_ldbase)
                nearest[ABOVE].is_permanent = nearest[BELOW].is_permanent = true;
        }
        // From version 2 on, the list of the next dlmopen namespace follows.
        if (list.r_version < 2 || !VIEW_READ(view, rendezvous + sizeof list, &rendezvous)) break;
    }
}

static bool is_known_to_lack(const Modules *modules, View *view, ModuleSearch *search,
                             const struct link_map *link, uintptr_t pc) {
    for (size_t index = modules_count(modules); index-- > 0;) {
        const Module *module = &modules->entries[index];
        if (module->is_ready &&
            range_has((Range){module->start, module->end}, (uintptr_t)link->l_ld) &&
            module_is_loaded(module, view, search))
            return !module_has_code_at(module, pc);
    }
    return false;
}

static bool describe_neighbour(const Modules *modules, View *view, const Neighbour *library,
                               uintptr_t pc, ModuleSearch *search) {
    struct link_map link;
    if (!library->entry || !VIEW_READ(view, library->entry, &link) ||
        is_known_to_lack(modules, view, search, &link, pc) ||
        !describe_library(&search->module, view, &link))
        return false;
    search->module.link = library->entry;
    search->module.path_address = (uintptr_t)link.l_name;
    search->module.is_permanent = library->is_permanent;
    return view_string(view, (uintptr_t)link.l_name, search->path, sizeof search->path);
}

static bool describe_executable(const Modules *modules, View *view, ModuleSearch *search) {
    bool is_readable = describe(&search->module, view, executable_bias(modules, view),
                                modules->program_headers, modules->program_header_count);
    search->module.is_executable = search->module.is_permanent = true;
    search->path[0] = 0;
    return is_readable;
}

static bool try_vdso(const Modules *modules, View *view, uintptr_t pc, ModuleSearch *search) {
    static const char name[] = "linux-vdso.so.1";
    struct link_map link = {.l_addr = modules->vdso_start};
    if (!link.l_addr || !describe_library(&search->module, view, &link)) return false;
    search->module.is_permanent = true;
    memcpy(search->path, name, sizeof name);
    return module_has_code_at(&search->module, pc);
}

static bool is_reloaded_as(const Module *module, const ModuleSearch *search) {
    return module->is_ready && !module->build_id.size && module->start == search->module.start &&
           digests_equal(module->first_block, search->module.first_block) &&
           strcmp(module->path, search->path) == 0;
}

// Two threads may add the same module at once, which only wastes an entry.
static size_t add(Modules *modules, const ModuleSearch *search) {
    for (size_t index = modules_count(modules); index-- > 0;)
        if (is_reloaded_as(&modules->entries[index], search)) {
            modules->entries[index].link = search->module.link;
            modules->entries[index].path_address = search->module.path_address;
            return index;
        }
    size_t size = strlen(search->path) + 1;
    size_t offset = atomic_fetch_add(&modules->paths_size, size);
    if (offset + size > sizeof modules->paths) return NO_MODULE;
    size_t index = atomic_fetch_add(&modules->count, 1);
    if (index >= MOST_MODULES) return NO_MODULE;
    Module *module = &modules->entries[index];
    *module = search->module;
    module->path = memcpy(modules->paths + offset, search->path, size);
    module->is_ready = true;
    return index;
}

static size_t discover(Modules *modules, View *view, uintptr_t pc, ModuleSearch *search) {
    if (describe_executable(modules, view, search) && module_has_code_at(&search->module, pc))
        return add(modules, search);
    Neighbour nearest[2];
    find_neighbours(view, find_rendezvous(modules, view), pc, nearest);
    for (const Neighbour *each = nearest; each < nearest + LENGTH(nearest); each++) {
        if (!describe_neighbour(modules, view, each, pc, search)) continue;
        if (module_has_code_at(&search->module, pc)) return add(modules, search);
        // The search for its header was long, and generated code nearby would repeat it.
        if (search->module.start != search->module.bias) add(modules, search);
    }
    return try_vdso(modules, view, pc, search) ? add(modules, search) : NO_MODULE;
}

size_t modules_find(Modules *modules, View *view, ModuleSearch *search, uintptr_t pc) {
    for (size_t index = modules_count(modules); index-- > 0;) {
        const Module *module = &modules->entries[index];
        if (module->is_ready && module_has_code_at(module, pc) &&
            module_is_loaded(module, view, search))
            return index;
    }
    uintptr_t block = pc / BLOCK_SIZE;
    atomic_uintptr_t *stray = &modules->strays[block % LENGTH(modules->strays)];
    if (*stray == block) return NO_MODULE;
    size_t index = discover(modules, view, pc, search);
    if (index == NO_MODULE) *stray = block;
    return index;
}

void modules_survey(Modules *modules, View *view, ModuleSearch *search,
                    bool (*is_wanted)(const Module *module, View *view)) {
    const Module *found = &search->module;
    if (describe_executable(modules, view, search) && is_wanted(found, view))
        modules_find(modules, view, search, found->code_start);
    struct r_debug list;
    struct link_map link;
    if (!VIEW_READ(view, find_rendezvous(modules, view), &list) ||
        !VIEW_READ(view, (uintptr_t)list.r_map, &link)) // the executable's
        return;
    for (size_t count = 0; count < MOST_LINKS && VIEW_READ(view, (uintptr_t)link.l_next, &link);
         count++)
        if (describe_library(&search->module, view, &link) && is_wanted(found, view))
            modules_find(modules, view, search, found->code_start);
}

void modules_forget_strays(Modules *modules) {
    for (size_t index = 0; index < LENGTH(modules->strays); index++)
        if (modules->strays[index]) modules->strays[index] = 0;
}

#endif
