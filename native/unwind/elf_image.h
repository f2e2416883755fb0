// ELF headers and build ids, in a file or in memory. May run in a signal handler.
#pragma once

#include <link.h>

#include "unwind/memory.h"

typedef ElfW(Ehdr) ElfHeader;
typedef ElfW(Phdr) ElfSegment;
typedef ElfW(Shdr) ElfSection;
typedef ElfW(Sym) ElfSymbol;
typedef ElfW(Dyn) ElfDynamic;

// The 32-bit CPUs keep a relocation's addend in the word that it changes.
#ifdef __LP64__
typedef Elf64_Rela ElfRelocation;
#define RELOCATION_SYMBOL ELF64_R_SYM
enum {
    DYNAMIC_RELOCATIONS = DT_RELA,
    DYNAMIC_RELOCATIONS_SIZE = DT_RELASZ,
    DYNAMIC_RELATIVE_COUNT = DT_RELACOUNT
};
#else
typedef Elf32_Rel ElfRelocation;
#define RELOCATION_SYMBOL ELF32_R_SYM
enum {
    DYNAMIC_RELOCATIONS = DT_REL,
    DYNAMIC_RELOCATIONS_SIZE = DT_RELSZ,
    DYNAMIC_RELATIVE_COUNT = DT_RELCOUNT
};
#endif

typedef struct {
    uint8_t size; // zero if there is none
    uint8_t bytes[32];
} BuildId;

enum { BUILD_ID_TEXT_SIZE = 2 * sizeof((BuildId){0}.bytes) + 1 };

bool elf_has_magic(const ElfHeader *header);
// Whether it is for the CPU that the walker knows.
bool elf_is_native(const ElfHeader *header);

// Searches a note segment that lies at `address`. Returns where the id is, or zero.
uintptr_t elf_find_build_id(const Memory *memory, uintptr_t address, const ElfSegment *notes,
                            BuildId *id);

void build_id_to_text(const BuildId *id, char text[BUILD_ID_TEXT_SIZE]);
