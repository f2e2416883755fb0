#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/patch.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "sampler/kernel.h"
#include "unwind/elf_image.h"

typedef struct dl_phdr_info Loaded;
typedef ElfRelocation Relocation;

typedef struct {
    const Loaded *loaded;
    ElfSymbol *symbols;
    const char *names;
    const uint16_t *versions;
    const uint32_t *gnu_hash, *sysv_hash;
    const Relocation *data_relocations, *call_relocations;
    size_t data_size, call_size, relative_count;
} Image;

// The symbols of one name in one module: one for each version of the function.
typedef struct {
    ElfSymbol *current, *older[3];
} Definition;

typedef struct {
    const Hook *hook;
    uintptr_t original; // zero if the function is not hooked
    Definition definition;
} Redirect;

static struct {
    Redirect redirects[192];
    size_t count;
    Loaded libc;
    bool is_reverting, has_failed;
} patch;

extern const ElfHeader __ehdr_start __attribute__((visibility("hidden")));

uintptr_t sampler_image_start(void) {
    return (uintptr_t)&__ehdr_start;
}

static const ElfSegment *segment_at(const Loaded *loaded, uintptr_t address) {
    for (const ElfSegment *each = loaded->dlpi_phdr; each < loaded->dlpi_phdr + loaded->dlpi_phnum;
         each++)
        if (each->p_type == PT_LOAD && address - loaded->dlpi_addr - each->p_vaddr < each->p_memsz)
            return each;
    return NULL;
}

static int find_own_path(Loaded *loaded, size_t size, void *path) {
    (void)size;
    *(const char **)path = loaded->dlpi_name;
    return segment_at(loaded, sampler_image_start()) != NULL;
}

const char *sampler_image_path(void) {
    const char *path = "";
    dl_iterate_phdr(find_own_path, (void *)&path);
    return path;
}

static void read_dynamic_entry(Image *image, const ElfDynamic *entry) {
    // glibc relocates these addresses where it can write them; other loaders never do.
    uintptr_t value = entry->d_un.d_ptr, bias = image->loaded->dlpi_addr;
    void *address = (void *)(value < bias ? bias + value : value);
    switch (entry->d_tag) {
    case DT_SYMTAB:
        image->symbols = address;
        break;
    case DT_STRTAB:
        image->names = address;
        break;
    case DT_VERSYM:
        image->versions = address;
        break;
    case DT_GNU_HASH:
        image->gnu_hash = address;
        break;
    case DT_HASH:
        image->sysv_hash = address;
        break;
    case DYNAMIC_RELOCATIONS:
        image->data_relocations = address;
        break;
    case DYNAMIC_RELOCATIONS_SIZE:
        image->data_size = value;
        break;
    case DYNAMIC_RELATIVE_COUNT:
        image->relative_count = value;
        break;
    case DT_JMPREL:
        image->call_relocations = address;
        break;
    case DT_PLTRELSZ:
        image->call_size = value;
        break;
    default:
        break;
    }
}

static Image read_image(const Loaded *loaded) {
    Image image = {.loaded = loaded};
    for (size_t index = 0; index < loaded->dlpi_phnum; index++) {
        if (loaded->dlpi_phdr[index].p_type != PT_DYNAMIC) continue;
        uintptr_t address = loaded->dlpi_addr + loaded->dlpi_phdr[index].p_vaddr;
        for (const ElfDynamic *entry = (const ElfDynamic *)address; entry->d_tag; entry++)
            read_dynamic_entry(&image, entry);
    }
    return image;
}

// Adds zero to the word, in the kernel.
static bool is_writable(uintptr_t *word) {
    uint32_t unused = 0;
    long add_zero = FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0);
    return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0L, 0L, word, add_zero) >= 0;
}

// Asks the kernel rather than the RELRO header, since another thread may be loading this module
// and not have protected it yet.
static void store(const Loaded *loaded, uintptr_t *word, uintptr_t value) {
    const ElfSegment *segment = segment_at(loaded, (uintptr_t)word);
    size_t page_size = getauxval(AT_PAGESZ);
    void *page = (char *)word - (uintptr_t)word % page_size;
    int protection = PROT_READ | (segment && segment->p_flags & PF_X ? PROT_EXEC : 0);
    bool is_protected = !is_writable(word);
    if (is_protected && mprotect(page, page_size, protection | PROT_WRITE) != 0) {
        patch.has_failed = true;
        return;
    }
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    if (is_protected) mprotect(page, page_size, protection);
}

typedef struct {
    const char *name;
    unsigned type;
} Wanted;

static void add_if_wanted(Definition *definition, const Image *image, size_t index, Wanted wanted) {
    enum { OLD_VERSION = 0x8000 };
    ElfSymbol *symbol = &image->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != wanted.type ||
        strcmp(image->names + symbol->st_name, wanted.name) != 0)
        return;
    if (image->versions && image->versions[index] & OLD_VERSION) {
        memmove(definition->older + 1, definition->older,
                sizeof definition->older - sizeof(void *));
        definition->older[0] = symbol;
    } else {
        definition->current = symbol;
    }
}

static void find_by_gnu_hash(Definition *definition, const Image *image, Wanted wanted) {
    uint32_t hash = 5381;
    for (const char *each = wanted.name; *each; each++) hash = hash * 33 + (uint8_t)*each;
    uint32_t bucket_count = image->gnu_hash[0], first = image->gnu_hash[1];
    const uint32_t *buckets = image->gnu_hash + 4 + image->gnu_hash[2] * (sizeof(uintptr_t) / 4);
    const uint32_t *chain = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if ((chain[index - first] | 1) == (hash | 1))
            add_if_wanted(definition, image, index, wanted);
        if (chain[index - first] & 1) break;
    }
}

static Definition find_definition(const Image *image, Wanted wanted) {
    Definition definition = {0};
    if (!image->symbols || !image->names) return definition;
    if (image->gnu_hash)
        find_by_gnu_hash(&definition, image, wanted);
    else
        for (size_t index = 0; image->sysv_hash && index < image->sysv_hash[1]; index++)
            add_if_wanted(&definition, image, index, wanted);
    return definition;
}

static bool is_library_with(const Image *image, const char *function) {
    return *image->loaded->dlpi_name &&
           find_definition(image, (Wanted){function, STT_FUNC}).current;
}

// Modules come in the order in which the loader searches them, so the first definition is the one
// in use. If it belongs to a sanitizer or another preloaded library, the hook calls that.
static int find_originals(Loaded *loaded, size_t size, void *unused) {
    (void)size, (void)unused;
    Image image = read_image(loaded);
    if (!patch.libc.dlpi_phnum && is_library_with(&image, "gnu_get_libc_version"))
        patch.libc = *loaded;
    for (Redirect *each = patch.redirects; each < patch.redirects + patch.count; each++) {
        const Hook *hook = each->hook;
        if (each->definition.current) continue;
        each->definition = find_definition(&image, (Wanted){hook->name, STT_FUNC});
        if (!each->definition.current) continue;
        if (hook->companion && !is_library_with(&image, hook->companion)) continue;
        uintptr_t address = loaded->dlpi_addr + each->definition.current->st_value;
        if (address != (uintptr_t)hook->replacement)
            memcpy(hook->original, &address, sizeof address);
        memcpy(&each->original, hook->original, sizeof address);
    }
    return 0;
}

static uintptr_t old_target(const Redirect *redirect) {
    return patch.is_reverting ? (uintptr_t)redirect->hook->replacement : redirect->original;
}

static uintptr_t new_target(const Redirect *redirect) {
    return patch.is_reverting ? redirect->original : (uintptr_t)redirect->hook->replacement;
}

// Going by what a slot holds covers every kind of relocation and every alias of a function.
static void rewrite_slots(const Loaded *loaded, const Relocation *relocations, size_t first,
                          size_t size) {
    for (size_t index = first; relocations && index < size / sizeof *relocations; index++) {
        uintptr_t *slot = (uintptr_t *)(loaded->dlpi_addr + relocations[index].r_offset);
        if (!RELOCATION_SYMBOL(relocations[index].r_info) || (uintptr_t)slot % sizeof *slot)
            continue;
        uintptr_t target = *slot;
        for (const Redirect *each = patch.redirects; each < patch.redirects + patch.count; each++)
            if (each->original && target == old_target(each)) {
                store(loaded, slot, new_target(each));
                break;
            }
    }
}

// An older version at another address may behave differently, and is left alone. One at the same
// address is what binaries ask for that were built on an older system.
static void rewrite_symbol(const Loaded *loaded, const Redirect *redirect, ElfSymbol *symbol) {
    if (symbol && segment_at(loaded, (uintptr_t)symbol) &&
        loaded->dlpi_addr + symbol->st_value == old_target(redirect))
        store(loaded, (uintptr_t *)&symbol->st_value, new_target(redirect) - loaded->dlpi_addr);
}

static int rewrite_module(Loaded *loaded, size_t size, void *unused) {
    (void)size, (void)unused;
    if (segment_at(loaded, sampler_image_start())) return 0;
    for (const Redirect *each = patch.redirects; each < patch.redirects + patch.count; each++) {
        if (!each->original) continue;
        rewrite_symbol(loaded, each, each->definition.current);
        for (size_t index = 0; index < LENGTH(each->definition.older); index++)
            rewrite_symbol(loaded, each, each->definition.older[index]);
    }
    Image image = read_image(loaded);
    rewrite_slots(loaded, image.data_relocations, image.relative_count, image.data_size);
    rewrite_slots(loaded, image.call_relocations, 0, image.call_size);
    return 0;
}

bool patch_apply(const HookList *lists, size_t count) {
    patch.count = 0;
    patch.is_reverting = patch.has_failed = false;
    for (const HookList *list = lists; list < lists + count; list++)
        for (size_t index = 0; index < list->count; index++) {
            if (patch.count == LENGTH(patch.redirects)) return false;
            patch.redirects[patch.count++] = (Redirect){.hook = &list->hooks[index]};
        }
    dl_iterate_phdr(find_originals, NULL);
    dl_iterate_phdr(rewrite_module, NULL);
    return !patch.has_failed;
}

void patch_revert(void) {
    patch.is_reverting = true;
    dl_iterate_phdr(rewrite_module, NULL);
    patch.count = 0;
}

static void rewrite_named(const Image *image, const Relocation *relocations, size_t size,
                          const Hook *hook) {
    for (size_t index = 0; relocations && index < size / sizeof *relocations; index++) {
        const ElfSymbol *symbol = &image->symbols[RELOCATION_SYMBOL(relocations[index].r_info)];
        uintptr_t slot = image->loaded->dlpi_addr + relocations[index].r_offset;
        if (strcmp(image->names + symbol->st_name, hook->name) == 0)
            store(image->loaded, (uintptr_t *)slot, (uintptr_t)hook->replacement);
    }
}

static int rewrite_if_companion(Loaded *loaded, size_t size, void *hook) {
    (void)size;
    Image image = read_image(loaded);
    if (!is_library_with(&image, ((const Hook *)hook)->companion)) return 0;
    rewrite_named(&image, image.data_relocations, image.data_size, hook);
    rewrite_named(&image, image.call_relocations, image.call_size, hook);
    return 1;
}

void patch_one_library(const char *companion, const char *name, void (*replacement)(void)) {
    dl_iterate_phdr(rewrite_if_companion, &(Hook){name, replacement, NULL, companion});
}

bool patch_is_from_libc(void (*function)(void)) {
    return segment_at(&patch.libc, (uintptr_t)function);
}

void *patch_libc_variable(const char *name) {
    Image image = read_image(&patch.libc);
    const ElfSymbol *symbol = find_definition(&image, (Wanted){name, STT_OBJECT}).current;
    return symbol ? (void *)(patch.libc.dlpi_addr + symbol->st_value) : NULL;
}

typedef struct {
    const char *function;
    CodeSpan *spans;
    size_t count, capacity;
} LibrarySearch;

static int add_library(Loaded *loaded, size_t size, void *data) {
    (void)size;
    LibrarySearch *search = data;
    Image image = read_image(loaded);
    if (!is_library_with(&image, search->function)) return 0;
    CodeSpan span = {UINTPTR_MAX, 0};
    for (size_t index = 0; index < loaded->dlpi_phnum; index++) {
        const ElfSegment *segment = &loaded->dlpi_phdr[index];
        if (segment->p_type != PT_LOAD) continue;
        uintptr_t start = loaded->dlpi_addr + segment->p_vaddr;
        span = (CodeSpan){start < span.start ? start : span.start, start + segment->p_memsz};
    }
    search->spans[search->count++] = span;
    return search->count == search->capacity;
}

size_t patch_find_libraries(const char *function, CodeSpan *spans, size_t capacity) {
    LibrarySearch search = {function, spans, 0, capacity};
    dl_iterate_phdr(add_library, &search);
    return search.count;
}

#endif
