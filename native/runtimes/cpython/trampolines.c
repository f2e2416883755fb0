#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/trampolines.h"

void correct_step_from_trampoline(Walker *walker, const Frame *frame) {
    // sub $8, %rsp; call *%rcx; add $8, %rsp; ret
    static const uint8_t trampoline[] = {0x48, 0x83, 0xec, 8, 0xff, 0xd1,
                                         0x48, 0x83, 0xc4, 8, 0xc3};
    static const struct {
        uint8_t offset, bytes_pushed;
    } instructions[] = {{6, 8}, {0, 0}, {4, 8}, {10, 0}};
    uintptr_t pc = walker->callee.values[REGISTER_PC];
    bool was_guess = pc - frame->function <= 1; // or else `callee` is of an earlier step
    if ((int)CPU_ELF_MACHINE != EM_X86_64 || !was_guess) return;
    for (size_t each = 0; each < LENGTH(instructions); each++) {
        uint8_t code[sizeof trampoline];
        uintptr_t start = pc - instructions[each].offset;
        if (!VIEW_READ(&walker->view, start, &code) || memcmp(code, trampoline, sizeof code) != 0)
            continue;
        walker->registers = walker->callee;
        walker->registers.values[REGISTER_SP] += instructions[each].bytes_pushed;
        bool has_caller = cpu_step_from_leaf(&walker->registers, &walker->view);
        walker->state = has_caller ? WALK_GOING : WALK_BAD_STACK;
        walker->is_interrupted = walker->is_chained = walker->is_guessed = false;
        return;
    }
}

#endif
