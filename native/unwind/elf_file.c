#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/elf_file.h"

static bool has_build_id(const ElfFile *file, const BuildId *expected) {
    BuildId id = {0};
    ElfSegment segment;
    for (size_t index = 0; index < file->header.e_phnum && !id.size; index++) {
        uintptr_t offset = file->header.e_phoff + index * sizeof segment;
        if (!memory_read(file->memory, offset, &segment, sizeof segment)) break;
        if (segment.p_type == PT_NOTE)
            elf_find_build_id(file->memory, segment.p_offset, &segment, &id);
    }
    return id.size == expected->size && memcmp(id.bytes, expected->bytes, id.size) == 0;
}

bool elf_file_open(ElfFile *file, const Memory *memory, const BuildId *expected) {
    *file = (ElfFile){.memory = memory};
    if (!memory_read(memory, 0, &file->header, sizeof file->header)) return false;
    elf_file_section(file, file->header.e_shstrndx, &file->names);
    return elf_is_native(&file->header) && has_build_id(file, expected);
}

bool elf_file_section(const ElfFile *file, size_t index, ElfSection *section) {
    uintptr_t offset = file->header.e_shoff + index * sizeof *section;
    return index < file->header.e_shnum &&
           memory_read(file->memory, offset, section, sizeof *section);
}

bool elf_file_name_starts(const ElfFile *file, const ElfSection *section, const char *start,
                          size_t size) {
    char name[32];
    return size <= sizeof name &&
           memory_read(file->memory, file->names.sh_offset + section->sh_name, name, size) &&
           memcmp(name, start, size) == 0;
}

bool elf_file_find(const ElfFile *file, const char *name, ElfSection *section) {
    for (size_t index = 0; elf_file_section(file, index, section); index++)
        if (elf_file_name_starts(file, section, name, strlen(name) + 1))
            return elf_file_holds(file, section);
    return false;
}

bool elf_file_holds(const ElfFile *file, const ElfSection *section) {
    // Small enough that a table made from it has a size that fits any CPU's size_t.
    enum { LARGEST_SECTION = sizeof(size_t) == 8 ? INT32_MAX : 1 << 29 };
    char last;
    return section->sh_type != SHT_NOBITS && !(section->sh_flags & SHF_COMPRESSED) &&
           section->sh_size && section->sh_size < LARGEST_SECTION &&
           memory_read(file->memory, section->sh_offset, &last, 1) &&
           memory_read(file->memory, section->sh_offset + section->sh_size - 1, &last, 1);
}

#endif
