#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/patch.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "sampler/kernel.h"
#include "unwind/elf_image.h"

typedef struct dl_phdr_info Loaded;
typedef ElfW(Rela) Relocation;

typedef struct {
    const Loaded *loaded;
    ElfSymbol *symbols;
    const char *names;
    const uint16_t *versions;
    const uint32_t *gnu_hash, *sysv_hash;
    const Relocation *data_relocations, *call_relocations;
    size_t data_size, call_size, relative_count;
} Image;

typedef struct {
    const Hook *hook;
    uintptr_t original; // zero if the process lacks the function
    ElfSymbol *definition;
} Redirect;

static struct {
    Redirect redirects[128];
    size_t count;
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
    case DT_RELA:
        image->data_relocations = address;
        break;
    case DT_RELASZ:
        image->data_size = value;
        break;
    case DT_RELACOUNT:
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

// Older versions of a function may behave differently, and are left alone.
static bool defines(const Image *image, size_t index, const char *name) {
    enum { OLD_VERSION = 0x8000 };
    const ElfSymbol *symbol = &image->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
           !(image->versions && image->versions[index] & OLD_VERSION) &&
           strcmp(image->names + symbol->st_name, name) == 0;
}

static ElfSymbol *find_by_gnu_hash(const Image *image, const char *name) {
    uint32_t hash = 5381;
    for (const char *each = name; *each; each++) hash = hash * 33 + (uint8_t)*each;
    uint32_t bucket_count = image->gnu_hash[0], first = image->gnu_hash[1];
    const uint32_t *buckets = image->gnu_hash + 4 + image->gnu_hash[2] * (sizeof(uintptr_t) / 4);
    const uint32_t *chain = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if (defines(image, index, name)) return &image->symbols[index];
        if (chain[index - first] & 1) break;
    }
    return NULL;
}

static ElfSymbol *find_definition(const Image *image, const char *name) {
    if (!image->symbols || !image->names) return NULL;
    if (image->gnu_hash) return find_by_gnu_hash(image, name);
    for (size_t index = 0; image->sysv_hash && index < image->sysv_hash[1]; index++)
        if (defines(image, index, name)) return &image->symbols[index];
    return NULL;
}

// Modules come in the order in which the loader searches them, so the first definition is the one
// in use. If it belongs to a sanitizer or another preloaded library, the hook calls that.
static int find_originals(Loaded *loaded, size_t size, void *unused) {
    (void)size, (void)unused;
    Image image = read_image(loaded);
    for (Redirect *each = patch.redirects; each < patch.redirects + patch.count; each++) {
        if (each->definition || !(each->definition = find_definition(&image, each->hook->name)))
            continue;
        uintptr_t address = loaded->dlpi_addr + each->definition->st_value;
        if (address != (uintptr_t)each->hook->replacement)
            memcpy(each->hook->original, &address, sizeof address);
        memcpy(&each->original, each->hook->original, sizeof address);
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
        if (!ELF64_R_SYM(relocations[index].r_info) || (uintptr_t)slot % sizeof *slot) continue;
        uintptr_t target = *slot;
        for (const Redirect *each = patch.redirects; each < patch.redirects + patch.count; each++)
            if (each->definition && target == old_target(each)) {
                store(loaded, slot, new_target(each));
                break;
            }
    }
}

static int rewrite_module(Loaded *loaded, size_t size, void *unused) {
    (void)size, (void)unused;
    if (segment_at(loaded, sampler_image_start())) return 0;
    for (const Redirect *each = patch.redirects; each < patch.redirects + patch.count; each++)
        if (each->definition && segment_at(loaded, (uintptr_t)each->definition))
            store(loaded, &each->definition->st_value, new_target(each) - loaded->dlpi_addr);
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

#endif
