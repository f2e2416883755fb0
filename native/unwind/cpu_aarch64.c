#include "sampler/platform.h"
#if HAS_SAMPLER && defined(__aarch64__)

#include "unwind/cpu.h"

#include "unwind/stream.h"

enum { INSTRUCTION_SIZE = 4 };

// A context has x0 to x30, sp and pc in a row.
enum { CONTEXT_REGISTERS = offsetof(ucontext_t, uc_mcontext.regs) };

void cpu_registers_from_context(Registers *registers, const ucontext_t *context) {
    memcpy(registers->values, (const char *)context + CONTEXT_REGISTERS, sizeof registers->values);
    registers->known = ALL_REGISTERS;
}

// mov x8, #SYS_rt_sigreturn; svc #0
static bool is_trampoline(View *view, uintptr_t address) {
    uint32_t code[2];
    return VIEW_READ(view, address, &code) && code[0] == 0xd2801168 && code[1] == 0xd4000001;
}

// The stack pointer may be only a lower bound. But the kernel points x29 at a copy of the
// interrupted x29 and x30, by which the context below it can be told.
static uintptr_t find_context(const Registers *registers, View *view) {
    enum { LARGEST_FRAME = 64 << 10, ALIGNMENT = 16 };
    uintptr_t lowest = registers->values[REGISTER_SP] + sizeof(siginfo_t);
    uintptr_t fp = registers->values[REGISTER_FP], record[2], saved[2];
    if (!VIEW_READ(view, fp, &record)) return lowest;
    for (uintptr_t at = lowest; at < fp && at - lowest < LARGEST_FRAME; at += ALIGNMENT)
        if (VIEW_READ(view, at + CONTEXT_REGISTERS + REGISTER_FP * sizeof *saved, &saved) &&
            saved[0] == record[0] && saved[1] == record[1])
            return at;
    return lowest;
}

bool cpu_step_from_signal(Registers *registers, View *view) {
    uintptr_t pc = registers->values[REGISTER_PC];
    Registers saved = {.known = ALL_REGISTERS};
    if (!(is_trampoline(view, pc) || is_trampoline(view, pc - INSTRUCTION_SIZE)) ||
        !VIEW_READ(view, find_context(registers, view) + CONTEXT_REGISTERS, &saved.values))
        return false;
    *registers = saved;
    return true;
}

// On its way to the loader, the PLT starts with stp x16, x30, [sp, #-16]!
static bool follows_plt_push(View *view, uintptr_t pc) {
    uint32_t code[4];
    if (!VIEW_READ(view, pc - sizeof code, &code)) return false;
    for (size_t each = 0; each < LENGTH(code); each++)
        if (code[each] == 0xa9bf7bf0) return true;
    return false;
}

bool cpu_step_from_leaf(Registers *registers, View *view) {
    if (follows_plt_push(view, registers->values[REGISTER_PC]))
        registers->values[REGISTER_SP] += 2 * WORD_SIZE;
    registers->values[REGISTER_PC] = cpu_plain_address(registers->values[REGISTER_RETURN]);
    return register_is_known(registers, REGISTER_RETURN);
}

static bool is_call(uint32_t code) {
    // bl, and blr with or without authentication
    return (code & 0xfc000000) == 0x94000000 || (code & 0xfefff000) == 0xd63f0000;
}

// Whether x29 points at this function's frame record, going by what it does next: it calls or
// takes the record down only if so, and sets x29 or leaves only if not.
static bool has_frame_record(View *view, uintptr_t pc) {
    enum { MOST_INSTRUCTIONS = 256 };
    uint32_t code;
    for (int count = 0; count < MOST_INSTRUCTIONS && VIEW_READ(view, pc, &code); count++) {
        if (is_call(code) || (code & 0xfe407c1f) == 0xa840781d) return true; // ldp x29, x30
        if ((code & 0xffc003ff) == 0x910003fd) return false;                 // add x29, sp, #n
        if ((code & 0xfebff000) == 0xd61f0000) return false;                 // br, ret
        bool jumps = (code & 0xfc000000) == 0x14000000;
        pc += INSTRUCTION_SIZE * (jumps ? (uintptr_t)sign_extend(code & 0x3ffffff, 26) : 1);
    }
    return true;
}

// The record can be anywhere in its frame, so the caller's stack pointer is only a lower bound.
bool cpu_step_by_frame_pointer(Registers *registers, View *view, bool interrupted) {
    uintptr_t fp = registers->values[REGISTER_FP], record[2];
    if (interrupted && register_is_known(registers, REGISTER_RETURN) &&
        !has_frame_record(view, registers->values[REGISTER_PC]))
        return cpu_step_from_leaf(registers, view);
    if (!register_is_known(registers, REGISTER_FP) || fp < registers->values[REGISTER_SP] ||
        fp % WORD_SIZE || !VIEW_READ(view, fp, &record))
        return false;
    registers->known = 0;
    register_set(registers, REGISTER_FP, record[0]);
    register_set(registers, REGISTER_PC, cpu_plain_address(record[1]));
    register_set(registers, REGISTER_SP, fp + sizeof record);
    return true;
}

bool cpu_follows_call(View *view, uintptr_t address) {
    uint32_t code;
    return address % INSTRUCTION_SIZE == 0 &&
           ((VIEW_READ(view, address - INSTRUCTION_SIZE, &code) && is_call(code)) ||
            is_trampoline(view, address));
}

#endif
