#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/symbols.h"

#include "sampler/pages.h"
#include "unwind/go_table.h"

// Stubs have no symbols in any file, so each of their sections gets this one.
static const char PLT_NAME[] = "[plt]";
enum { MAX_PLT_SECTIONS = 4 };

static bool find_section(const ElfFile *file, uint32_t type, ElfSection *section) {
    for (size_t index = 0; elf_file_section(file, index, section); index++)
        if (section->sh_type == type) return true;
    return false;
}

// The file's last name is sure to end, and the PLT's follows it.
static bool allocate(Symbols *symbols, size_t count, size_t names_size) {
    symbols->names_size = names_size + 1 + sizeof PLT_NAME;
    symbols->capacity = count + MAX_PLT_SECTIONS;
    symbols->names = pages_allocate(symbols->names_size);
    symbols->entries = pages_allocate(symbols->capacity * sizeof(Symbol));
    if (symbols->names) memcpy(symbols->names + names_size + 1, PLT_NAME, sizeof PLT_NAME);
    return symbols->names && symbols->entries;
}

static bool is_named_function(const Symbols *symbols, const ElfSymbol *symbol) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_name < symbols->names_size && symbols->names[symbol->st_name];
}

static bool read_table(Symbols *symbols, const ElfFile *file, const ElfSection *table) {
    size_t total = table->sh_size / sizeof(ElfSymbol);
    ElfSection names;
    if (!elf_file_holds(file, table) || !elf_file_section(file, table->sh_link, &names) ||
        !elf_file_holds(file, &names) || !allocate(symbols, total, names.sh_size) ||
        !memory_read(file->memory, names.sh_offset, symbols->names, names.sh_size))
        return false;
    ElfSymbol batch[512];
    for (size_t first = 0; first < total; first += LENGTH(batch)) {
        size_t count = total - first;
        if (count > LENGTH(batch)) count = LENGTH(batch);
        if (!memory_read(file->memory, table->sh_offset + first * sizeof *batch, batch,
                         count * sizeof *batch))
            return false;
        for (const ElfSymbol *each = batch; each < batch + count; each++)
            if (is_named_function(symbols, each))
                symbols->entries[symbols->count++] =
                    (Symbol){cpu_instruction_address(each->st_value),
                             (uint32_t)each->st_size,
                             {each->st_name}};
    }
    return true;
}

static bool read_go_table(Symbols *symbols, const ElfFile *file, const GoTable *table) {
    size_t names_size = table->names_end - table->names;
    if (!allocate(symbols, table->function_count, names_size) ||
        !memory_read(file->memory, table->file_offset + table->names, symbols->names, names_size))
        return false;
    View view;
    view_reset(&view, file->memory);
    GoFunction function;
    for (size_t index = 0; index < table->function_count; index++)
        if (go_table_function(table, &view, table->file_offset, index, &function) &&
            function.name < names_size)
            symbols->entries[symbols->count++] = (Symbol){
                table->text + function.start, function.end - function.start, {function.name}};
    return true;
}

static void add_plt_sections(Symbols *symbols, const ElfFile *file) {
    uint32_t plt_name = (uint32_t)(symbols->names_size - sizeof PLT_NAME);
    ElfSection section;
    for (size_t index = 0; elf_file_section(file, index, &section); index++)
        if (symbols->count < symbols->capacity && section.sh_flags & SHF_EXECINSTR &&
            elf_file_name_starts(file, &section, ".plt", strlen(".plt")))
            symbols->entries[symbols->count++] =
                (Symbol){section.sh_addr, (uint32_t)section.sh_size, {plt_name}};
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

static bool read_any_table(Symbols *symbols, const ElfFile *file) {
    ElfSection table;
    GoTable go;
    if (find_section(file, SHT_SYMTAB, &table)) return read_table(symbols, file, &table);
    if (go_table_locate(file, &go)) return read_go_table(symbols, file, &go);
    return !find_section(file, SHT_DYNSYM, &table) || read_table(symbols, file, &table);
}

bool symbols_load(Symbols *symbols, const Memory *memory, const BuildId *expected) {
    ElfFile file;
    if (elf_file_open(&file, memory, expected) && read_any_table(symbols, &file)) {
        add_plt_sections(symbols, &file);
        if (spans_sort(symbols->entries, symbols->count)) {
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
    const Symbol *nearest = spans_find(symbols->entries, symbols->count, address);
    if (!nearest) return NULL;
    bool covers = address - nearest->address < nearest->size;
    return covers || nearest->address == function_start ? nearest : NULL;
}

#endif
