// The sections of an ELF file, which are not all loaded. Not for signal handlers.
#pragma once

#include "unwind/elf_image.h"

typedef struct {
    const Memory *memory;
    ElfHeader header;
    ElfSection names; // of the sections
} ElfFile;

// False if it is unreadable, for another CPU, or not the one with that build id.
bool elf_file_open(ElfFile *file, const Memory *memory, const BuildId *expected);

bool elf_file_section(const ElfFile *file, size_t index, ElfSection *section);
bool elf_file_name_starts(const ElfFile *file, const ElfSection *section, const char *start,
                          size_t size);
// Only a section that `elf_file_holds`.
bool elf_file_find(const ElfFile *file, const char *name, ElfSection *section);

// Whether the section's bytes are in the file as they are. Check before its size is believed.
bool elf_file_holds(const ElfFile *file, const ElfSection *section);
