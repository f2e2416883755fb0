// x86-64 and i386.
#include "sampler/platform.h"
#if HAS_SAMPLER && (defined(__x86_64__) || defined(__i386__))

#include "unwind/cpu.h"

// An instruction at which the frame pointer is the caller's, and where the return address then is.
typedef struct {
    uint8_t code[4], size, words_above_sp;
} Frameless;

// The code that a signal handler returns to, one of its instructions, and where the interrupted
// registers are at that one.
typedef struct {
    uint8_t code[9], size, instruction;
    uint16_t registers_above_sp;
} Trampoline;

enum { CONTEXT_REGISTERS = offsetof(ucontext_t, uc_mcontext.gregs) };

#ifdef __x86_64__

static const uint8_t positions[REGISTER_COUNT] = {
    REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
    REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

static const Frameless frameless[] = {
    {{0xf3, 0x0f, 0x1e, 0xfa}, 4, 0}, // endbr64
    {{0x55}, 1, 0},                   // push %rbp
    {{0x48, 0x89, 0xe5}, 3, 1},       // mov %rsp, %rbp
    {{0x48, 0x8b, 0xec}, 3, 1},       // the same, as some compilers of generated code encode it
    {{0xc3}, 1, 0},                   // ret
    {{0xc2}, 1, 0},                   // ret $size
    {{0xff, 0x25}, 2, 0},             // jmp *slot(%rip), a PLT stub
    {{0xf2, 0xff, 0x25}, 3, 0},       // the same with a bnd prefix
};

// mov $SYS_rt_sigreturn, %rax; syscall
#define RT_SIGRETURN {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05}, 9
static const Trampoline trampolines[] = {{RT_SIGRETURN, 0, CONTEXT_REGISTERS},
                                         {RT_SIGRETURN, 7, CONTEXT_REGISTERS}};

#else

static const uint8_t positions[REGISTER_COUNT] = {REG_EAX, REG_ECX, REG_EDX, REG_EBX, REG_ESP,
                                                  REG_EBP, REG_ESI, REG_EDI, REG_EIP};

static const Frameless frameless[] = {
    {{0xf3, 0x0f, 0x1e, 0xfb}, 4, 0}, // endbr32
    {{0x55}, 1, 0},                   // push %ebp
    {{0x89, 0xe5}, 2, 1},             // mov %esp, %ebp
    {{0xc3}, 1, 0},                   // ret
    {{0xc2}, 1, 0},                   // ret $size
    {{0xff, 0x25}, 2, 0},             // jmp *slot, a PLT stub
    {{0xff, 0xa3}, 2, 0},             // jmp *slot(%ebx), likewise
    {{0x8b, 0x1c, 0x24, 0xc3}, 4, 0}, // mov (%esp), %ebx; ret, by which code finds its address
};

// mov $SYS_rt_sigreturn, %eax; int $0x80
#define RT_SIGRETURN {0xb8, 0xad, 0, 0, 0, 0xcd, 0x80}, 7
// pop %eax; mov $SYS_sigreturn, %eax; int $0x80
#define SIGRETURN {0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80}, 8
enum { RT_REGISTERS = 3 * WORD_SIZE + sizeof(siginfo_t) + CONTEXT_REGISTERS };
static const Trampoline trampolines[] = {{RT_SIGRETURN, 0, RT_REGISTERS},
                                         {RT_SIGRETURN, 5, RT_REGISTERS},
                                         {SIGRETURN, 0, WORD_SIZE},
                                         {SIGRETURN, 1, 0},
                                         {SIGRETURN, 6, 0}};

#endif

static void take_registers(Registers *registers, const greg_t *saved) {
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        registers->values[number] = (uintptr_t)saved[positions[number]];
    registers->known = ALL_REGISTERS;
}

void cpu_registers_from_context(Registers *registers, const ucontext_t *context) {
    take_registers(registers, context->uc_mcontext.gregs);
}

static const Trampoline *trampoline_at(View *view, uintptr_t pc) {
    uint8_t first, code[sizeof trampolines->code];
    if (!VIEW_READ(view, pc, &first)) return NULL;
    for (const Trampoline *each = trampolines; each < trampolines + LENGTH(trampolines); each++)
        if (first == each->code[each->instruction] &&
            view_read(view, pc - each->instruction, code, each->size) &&
            memcmp(code, each->code, each->size) == 0)
            return each;
    return NULL;
}

bool cpu_step_from_signal(Registers *registers, View *view) {
    const Trampoline *trampoline = trampoline_at(view, registers->values[REGISTER_PC]);
    gregset_t saved;
    if (!trampoline ||
        !VIEW_READ(view, registers->values[REGISTER_SP] + trampoline->registers_above_sp, &saved))
        return false;
    take_registers(registers, saved);
    return true;
}

static bool return_through(Registers *registers, View *view, uintptr_t slot) {
    registers->values[REGISTER_SP] = slot + WORD_SIZE;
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
                                      sp + (size_t)frameless[each].words_above_sp * WORD_SIZE);

    if (!register_is_known(registers, REGISTER_FP) || fp < sp || fp % WORD_SIZE) return false;
    registers->known = 1 << REGISTER_FP | 1 << REGISTER_SP | 1 << REGISTER_PC;
    return VIEW_READ(view, fp, &registers->values[REGISTER_FP]) &&
           return_through(registers, view, fp + WORD_SIZE);
}

bool cpu_follows_call(View *view, uintptr_t address) {
    uint8_t code[7];
    if (!VIEW_READ(view, address - sizeof code, &code)) return false;
    const uint8_t *end = code + sizeof code;
    if (end[-5] == 0xe8) return true;
    // An indirect call is ff /2, two to seven bytes long.
    for (int size = 2; size <= 7; size++)
        if (end[-size] == 0xff && (end[1 - size] >> 3 & 7) == 2) return true;
    return trampoline_at(view, address);
}

#endif
