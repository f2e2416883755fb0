// The function symbols of an ELF file, by address. Not for signal handlers.
#pragma once

#include "unwind/elf_image.h"
#include "unwind/spans.h"

typedef Span Symbol;

// Zero is an empty table.
typedef struct {
    Symbol *entries;
    size_t count, capacity;
    char *names;
    size_t names_size;
} Symbols;

// Takes `.symtab`, or else Go's table, or else `.dynsym`. False, with the table left empty, if the
// file is unreadable or is not the one with that build id.
bool symbols_load(Symbols *symbols, const Memory *memory, const BuildId *expected);
void symbols_free(Symbols *symbols);

// The symbol that covers `address`, or else one that starts at `function_start`, or null.
const Symbol *symbols_find(const Symbols *symbols, uintptr_t address, uintptr_t function_start);
