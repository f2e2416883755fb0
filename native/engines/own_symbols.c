#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/own_symbols.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include "unwind/memory.h"

typedef ElfW(Sym) ElfSymbol;

// The file is read through a view, since its tables are too large for the stack and too small a
// matter for a mapping.
typedef struct {
    View view;
    ElfW(Ehdr) header;
} Image;

static bool read_section(Image *image, size_t index, ElfW(Shdr) * section) {
    return memory_read(image->view.memory, image->header.e_shoff + index * sizeof *section, section,
                       sizeof *section);
}

static bool is_place(const ElfSymbol *symbol) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_OBJECT);
}

static bool find_in_program(Image *image, const char *name, ElfSymbol *symbol) {
    if (!VIEW_READ(&image->view, 0, &image->header)) return false;
    ElfW(Shdr) table, names;
    for (size_t index = 0; index < image->header.e_shnum; index++) {
        if (!read_section(image, index, &table) || table.sh_type != SHT_SYMTAB ||
            !read_section(image, table.sh_link, &names))
            continue;
        for (size_t at = 0; at < table.sh_size; at += sizeof *symbol) {
            char found[128];
            if (!view_read_blocks(&image->view, table.sh_offset + at, symbol, sizeof *symbol))
                return false;
            if (is_place(symbol) &&
                view_string(&image->view, names.sh_offset + symbol->st_name, found, sizeof found) &&
                strcmp(found, name) == 0)
                return true;
        }
    }
    return false;
}

// The last block of a file is short.
static bool read_padded(const Memory *file, uintptr_t offset, void *out, size_t size) {
    memset(out, 0, size);
    return pread((int)file->handle, out, size, (off_t)offset) > 0;
}

static uintptr_t find_exported(const char *name, ElfSymbol *symbol) {
    void *address = dlsym(RTLD_DEFAULT, name), *entry = NULL;
    dlerror();
    if (address) dladdr1(address, &(Dl_info){0}, &entry, RTLD_DL_SYMENT);
    // What an indirect function such as memcpy resolves to has no entry.
    *symbol = entry ? *(const ElfSymbol *)entry : (ElfSymbol){.st_info = STT_FUNC};
    return (uintptr_t)address;
}

uintptr_t find_own_symbol(const char *name, bool *is_code, size_t *size) {
    static Image image;
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    view_reset(&image.view, &(Memory){read_padded, (uintptr_t)fd});
    ElfSymbol symbol = {0};
    uintptr_t address = find_in_program(&image, name, &symbol)
                            ? _r_debug.r_map->l_addr + symbol.st_value
                            : find_exported(name, &symbol);
    if (fd >= 0) close(fd);
    *is_code = ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT;
    *size = symbol.st_size;
    return address;
}

#endif
