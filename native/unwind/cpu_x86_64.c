#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/cpu.h"

#ifdef __x86_64__

enum { WORD = sizeof(uintptr_t) };

void cpu_registers_from_context(Registers *registers, const ucontext_t *context) {
    static const uint8_t positions[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    registers->known = 0;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        register_set(registers, number, (uintptr_t)context->uc_mcontext.gregs[positions[number]]);
}

// Instructions at which the frame pointer is the caller's, and where the return address then is.
static const struct {
    uint8_t code[4], size, words_above_sp;
} frameless[] = {
    {{0xf3, 0x0f, 0x1e, 0xfa}, 4, 0}, // endbr64
    {{0x55}, 1, 0},                   // push %rbp
    {{0x48, 0x89, 0xe5}, 3, 1},       // mov %rsp, %rbp
    {{0xc3}, 1, 0},                   // ret
    {{0xff, 0x25}, 2, 0},             // jmp *slot(%rip), a PLT stub
    {{0xf2, 0xff, 0x25}, 3, 0},       // the same with a bnd prefix
};

static bool return_through(Registers *registers, View *view, uintptr_t slot) {
    registers->values[REGISTER_SP] = slot + WORD;
    return VIEW_READ(view, slot, &registers->values[REGISTER_PC]);
}

bool cpu_step_from_leaf(Registers *registers, View *view) {
    return return_through(registers, view, registers->values[REGISTER_SP]);
}

bool cpu_step_by_frame_pointer(Registers *registers, View *view, bool interrupted) {
    uintptr_t sp = registers->values[REGISTER_SP], fp = registers->values[REGISTER_FP];
    uint8_t code[4];
    if (interrupted && VIEW_READ(view, registers->values[REGISTER_PC], &code))
        for (size_t each = 0; each < LENGTH(frameless); each++)
            if (memcmp(code, frameless[each].code, frameless[each].size) == 0)
                return return_through(registers, view,
                                      sp + (size_t)frameless[each].words_above_sp * WORD);

    if (!register_is_known(registers, REGISTER_FP) || fp < sp || fp % WORD) return false;
    registers->known = 1 << REGISTER_FP | 1 << REGISTER_SP | 1 << REGISTER_PC;
    return VIEW_READ(view, fp, &registers->values[REGISTER_FP]) &&
           return_through(registers, view, fp + WORD);
}

bool cpu_follows_call(View *view, uintptr_t address) {
    uint8_t code[7];
    if (!VIEW_READ(view, address - sizeof code, &code)) return false;
    const uint8_t *end = code + sizeof code;
    if (end[-5] == 0xe8) return true;
    // An indirect call is ff /2, two to seven bytes long.
    for (int size = 2; size <= 7; size++)
        if (end[-size] == 0xff && (end[1 - size] >> 3 & 7) == 2) return true;
    return false;
}

#endif

#endif
