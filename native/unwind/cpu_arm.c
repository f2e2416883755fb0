#include "sampler/platform.h"
#if HAS_SAMPLER && defined(__arm__)

#include "unwind/cpu.h"

#include <sys/syscall.h>

typedef struct {
    uint32_t values[REGISTER_COUNT], status;
} SavedRegisters;

enum { CONTEXT_REGISTERS = offsetof(ucontext_t, uc_mcontext.arm_r0), STATUS_THUMB = 1 << 5 };

static void take_registers(Registers *registers, const SavedRegisters *saved) {
    memcpy(registers->values, saved->values, sizeof saved->values);
    registers->values[REGISTER_PC] |= !!(saved->status & STATUS_THUMB);
    registers->known = ALL_REGISTERS;
}

void cpu_registers_from_context(Registers *registers, const ucontext_t *context) {
    SavedRegisters saved;
    memcpy(&saved, (const char *)context + CONTEXT_REGISTERS, sizeof saved);
    take_registers(registers, &saved);
}

// The number in `mov r7, #number; svc 0`, or zero if the code is anything else.
static unsigned system_call_at(View *view, uintptr_t pc) {
    uint32_t code[2];
    if (!VIEW_READ(view, cpu_instruction_address(pc), &code)) return 0;
    if (!(pc & 1)) return code[0] >> 8 == 0xe3a070 && code[1] >> 24 == 0xef ? code[0] & 0xff : 0;
    if ((code[0] & 0xffffff00) == 0xdf002700) return code[0] & 0xff;
    bool is_wide = (code[0] & 0xff00ffff) == 0x0700f04f && (code[1] & 0xffff) == 0xdf00;
    return is_wide ? code[0] >> 16 & 0xff : 0;
}

static bool is_signal_return(unsigned call) {
    return call == SYS_sigreturn || call == SYS_rt_sigreturn;
}

bool cpu_step_from_signal(Registers *registers, View *view) {
    uintptr_t pc = registers->values[REGISTER_PC], context = registers->values[REGISTER_SP];
    unsigned call = system_call_at(view, pc);
    if (!call) call = system_call_at(view, pc - 4);
    if (call == SYS_rt_sigreturn) context += sizeof(siginfo_t);
    SavedRegisters saved;
    if (!is_signal_return(call) || !VIEW_READ(view, context + CONTEXT_REGISTERS, &saved))
        return false;
    take_registers(registers, &saved);
    return true;
}

bool cpu_step_from_leaf(Registers *registers, View *view) {
    (void)view;
    registers->values[REGISTER_PC] = registers->values[REGISTER_RETURN];
    return register_is_known(registers, REGISTER_RETURN);
}

// Compilers disagree on where a frame pointer points. This is the way of clang and of V8.
bool cpu_step_by_frame_pointer(Registers *registers, View *view, bool interrupted) {
    (void)interrupted;
    uintptr_t fp = registers->values[REGISTER_FP], record[2];
    if (!register_is_known(registers, REGISTER_FP) || fp < registers->values[REGISTER_SP] ||
        fp % WORD_SIZE || !VIEW_READ(view, fp, &record) || !cpu_follows_call(view, record[1]))
        return false;
    registers->known = 0;
    register_set(registers, REGISTER_FP, record[0]);
    register_set(registers, REGISTER_PC, record[1]);
    register_set(registers, REGISTER_SP, fp + sizeof record);
    return true;
}

bool cpu_follows_call(View *view, uintptr_t address) {
    uint32_t code;
    if (address % 4 == 2 || !VIEW_READ(view, cpu_instruction_address(address) - 4, &code))
        return false;
    // bl or blx, to an address or a register
    bool is_call = address & 1
                       ? (code & 0xc000f800) == 0xc000f000 || (code >> 16 & 0xff87) == 0x4780
                       : (code & 0x0f000000) == 0x0b000000 || code >> 25 == 0x7d ||
                             (code & 0x0ffffff0) == 0x012fff30;
    return is_call || is_signal_return(system_call_at(view, address));
}

bool cpu_exits_at(View *view, uintptr_t pc) {
    return system_call_at(view, pc) == SYS_exit;
}

#endif
