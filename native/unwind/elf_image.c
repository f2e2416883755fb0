#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/elf_image.h"

#include "unwind/cpu.h"

bool elf_has_magic(const ElfHeader *header) {
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

bool elf_is_native(const ElfHeader *header) {
    return elf_has_magic(header) && header->e_ident[EI_CLASS] == CPU_ELF_CLASS &&
           header->e_machine == CPU_ELF_MACHINE;
}

static size_t round_up(size_t size, size_t alignment) {
    return (size + alignment - 1) / alignment * alignment;
}

uintptr_t elf_find_build_id(const Memory *memory, uintptr_t address, const ElfSegment *notes,
                            BuildId *id) {
    enum { MOST_NOTES = 64 };
    size_t alignment = notes->p_align == 8 ? 8 : 4, at = 0;
    struct {
        ElfW(Nhdr) header;
        char name[4];
    } note;
    for (int count = 0; count < MOST_NOTES && at + sizeof note <= notes->p_filesz; count++) {
        if (!memory_read(memory, address + at, &note, sizeof note)) break;
        size_t content = at + round_up(sizeof note.header + note.header.n_namesz, alignment);
        size_t size = note.header.n_descsz;
        if (note.header.n_type == NT_GNU_BUILD_ID && memcmp(note.name, "GNU", 4) == 0 && size &&
            size <= sizeof id->bytes && memory_read(memory, address + content, id->bytes, size)) {
            id->size = (uint8_t)size;
            return address + content;
        }
        at = content + round_up(size, alignment);
    }
    return 0;
}

void build_id_to_text(const BuildId *id, char text[BUILD_ID_TEXT_SIZE]) {
    static const char digits[] = "0123456789abcdef";
    for (size_t at = 0; at < id->size; at++) {
        *text++ = digits[id->bytes[at] >> 4];
        *text++ = digits[id->bytes[at] & 15];
    }
    *text = 0;
}

#endif
