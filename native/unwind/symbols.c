#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/symbols.h"

#include "sampler/pages.h"
#include "unwind/cpu.h"

// Stubs have no symbols in any file, so each of their sections gets this one.
static const char PLT_NAME[] = "[plt]";
enum { MAX_PLT_SECTIONS = 4 };

static bool has_build_id(const Memory *file, const ElfHeader *header, const BuildId *expected) {
    BuildId id = {0};
    ElfSegment segment;
    for (size_t index = 0; index < header->e_phnum && !id.size; index++)
        if (memory_read(file, header->e_phoff + index * sizeof segment, &segment, sizeof segment) &&
            segment.p_type == PT_NOTE)
            elf_find_build_id(file, segment.p_offset, &segment, &id);
    return id.size == expected->size && memcmp(id.bytes, expected->bytes, id.size) == 0;
}

static bool read_section(const Memory *file, const ElfHeader *header, size_t index,
                         ElfSection *section) {
    return index < header->e_shnum &&
           memory_read(file, header->e_shoff + index * sizeof *section, section, sizeof *section);
}

static bool find_section(const Memory *file, const ElfHeader *header, uint32_t type,
                         ElfSection *section) {
    for (size_t index = 0; read_section(file, header, index, section); index++)
        if (section->sh_type == type) return true;
    return false;
}

// Checked before a size in the file is believed.
static bool is_inside_file(const Memory *file, const ElfSection *section) {
    char last;
    return section->sh_size && section->sh_size < UINT32_MAX &&
           memory_read(file, section->sh_offset + section->sh_size - 1, &last, 1);
}

static bool read_names(Symbols *symbols, const Memory *file, const ElfSection *section) {
    // The file's last name is sure to end, and the PLT's follows it.
    symbols->names_size = section->sh_size + 1 + sizeof PLT_NAME;
    symbols->names = pages_allocate(symbols->names_size);
    if (!symbols->names) return false;
    memcpy(symbols->names + section->sh_size + 1, PLT_NAME, sizeof PLT_NAME);
    return memory_read(file, section->sh_offset, symbols->names, section->sh_size);
}

static bool is_named_function(const Symbols *symbols, const ElfSymbol *symbol) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_name < symbols->names_size && symbols->names[symbol->st_name];
}

static bool read_entries(Symbols *symbols, const Memory *file, const ElfSection *section) {
    size_t total = section->sh_size / sizeof(ElfSymbol);
    symbols->capacity = total + MAX_PLT_SECTIONS;
    symbols->entries = pages_allocate(symbols->capacity * sizeof(Symbol));
    if (!symbols->entries) return false;
    ElfSymbol batch[512];
    for (size_t first = 0; first < total; first += LENGTH(batch)) {
        size_t count = total - first;
        if (count > LENGTH(batch)) count = LENGTH(batch);
        if (!memory_read(file, section->sh_offset + first * sizeof *batch, batch,
                         count * sizeof *batch))
            return false;
        for (const ElfSymbol *each = batch; each < batch + count; each++)
            if (is_named_function(symbols, each))
                symbols->entries[symbols->count++] =
                    (Symbol){cpu_instruction_address(each->st_value), (uint32_t)each->st_size,
                             each->st_name};
    }
    return true;
}

static void add_plt_sections(Symbols *symbols, const Memory *file, const ElfHeader *header) {
    ElfSection names, section;
    if (!read_section(file, header, header->e_shstrndx, &names)) return;
    uint32_t plt_name = (uint32_t)(symbols->names_size - sizeof PLT_NAME);
    for (size_t index = 0; read_section(file, header, index, &section); index++) {
        char name[4];
        if (symbols->count < symbols->capacity && section.sh_flags & SHF_EXECINSTR &&
            memory_read(file, names.sh_offset + section.sh_name, name, sizeof name) &&
            memcmp(name, ".plt", sizeof name) == 0)
            symbols->entries[symbols->count++] =
                (Symbol){section.sh_addr, (uint32_t)section.sh_size, plt_name};
    }
}

// A radix sort, since qsort calls malloc. The number of passes is even, so it ends where it began.
static bool sort_by_address(Symbols *symbols) {
    size_t size = symbols->capacity * sizeof(Symbol);
    Symbol *from = symbols->entries, *to = pages_allocate(size);
    if (!to) return false;
    uint64_t used_bits = 0;
    for (size_t index = 0; index < symbols->count; index++) used_bits |= from[index].address;
    for (unsigned shift = 0; shift < (used_bits >> 32 ? 64 : 32); shift += 8) {
        size_t starts[257] = {0};
        for (size_t index = 0; index < symbols->count; index++)
            starts[(from[index].address >> shift & 255) + 1]++;
        for (size_t digit = 1; digit < 256; digit++) starts[digit] += starts[digit - 1];
        for (size_t index = 0; index < symbols->count; index++)
            to[starts[from[index].address >> shift & 255]++] = from[index];
        Symbol *sorted = to;
        to = from;
        from = sorted;
    }
    pages_free(to, size);
    return true;
}

// Of a function's aliases, people know `malloc` rather than `__libc_malloc`.
static bool is_plainer(const char *name, const char *other) {
    size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");
    if (underscores != other_underscores) return underscores < other_underscores;
    return strlen(name) < strlen(other);
}

static void merge_aliases(Symbols *symbols) {
    size_t kept = 0;
    for (size_t index = 0; index < symbols->count; index++) {
        Symbol symbol = symbols->entries[index];
        char *name = symbols->names + symbol.name;
        Symbol *last = kept ? &symbols->entries[kept - 1] : NULL;
        if (!last || last->address != symbol.address) {
            symbols->entries[kept++] = symbol;
            continue;
        }
        if (is_plainer(name, symbols->names + last->name)) last->name = symbol.name;
        if (symbol.size > last->size) last->size = symbol.size;
    }
    symbols->count = kept;
}

bool symbols_load(Symbols *symbols, const Memory *file, const BuildId *expected) {
    ElfHeader header;
    if (!memory_read(file, 0, &header, sizeof header) || !elf_is_native(&header) ||
        !has_build_id(file, &header, expected))
        return false;
    ElfSection table, names;
    if (!find_section(file, &header, SHT_SYMTAB, &table) &&
        !find_section(file, &header, SHT_DYNSYM, &table))
        return true;
    if (is_inside_file(file, &table) && read_section(file, &header, table.sh_link, &names) &&
        is_inside_file(file, &names) && read_names(symbols, file, &names) &&
        read_entries(symbols, file, &table)) {
        add_plt_sections(symbols, file, &header);
        if (sort_by_address(symbols)) {
            merge_aliases(symbols);
            return true;
        }
    }
    symbols_free(symbols);
    return false;
}

void symbols_free(Symbols *symbols) {
    pages_free(symbols->entries, symbols->capacity * sizeof(Symbol));
    pages_free(symbols->names, symbols->names_size);
    *symbols = (Symbols){0};
}

const Symbol *symbols_find(const Symbols *symbols, uintptr_t address, uintptr_t function_start) {
    size_t low = 0;
    for (size_t high = symbols->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (symbols->entries[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low) return NULL;
    const Symbol *nearest = &symbols->entries[low - 1];
    bool covers = address - nearest->address < nearest->size;
    return covers || nearest->address == function_start ? nearest : NULL;
}

#endif
