// What the walker must know about a CPU; each has a file that implements this.
// All of it may run in a signal handler.
#pragma once

#include <elf.h>
#include <signal.h>
#include <ucontext.h>

#include "unwind/memory.h"

// Registers go by their DWARF numbers.
// REGISTER_RETURN is where unwind tables usually say that the return address is.
#if defined(__x86_64__)
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_PC = 16, REGISTER_RETURN = 16 };
enum { CPU_ELF_MACHINE = EM_X86_64, CPU_ELF_CLASS = ELFCLASS64 };
#elif defined(__i386__)
enum { REGISTER_FP = 5, REGISTER_SP = 4, REGISTER_PC = 8, REGISTER_RETURN = 8 };
enum { CPU_ELF_MACHINE = EM_386, CPU_ELF_CLASS = ELFCLASS32 };
#elif defined(__aarch64__)
enum { REGISTER_FP = 29, REGISTER_SP = 31, REGISTER_PC = 32, REGISTER_RETURN = 30 };
enum { CPU_ELF_MACHINE = EM_AARCH64, CPU_ELF_CLASS = ELFCLASS64 };
#elif defined(__arm__)
// The lowest bit of the pc is set in Thumb code, as in a return address.
enum { REGISTER_FP = 11, REGISTER_SP = 13, REGISTER_PC = 15, REGISTER_RETURN = 14 };
enum { CPU_ELF_MACHINE = EM_ARM, CPU_ELF_CLASS = ELFCLASS32 };
#endif

enum { REGISTER_COUNT = REGISTER_PC + 1, WORD_SIZE = sizeof(uintptr_t) };

#define ALL_REGISTERS ((UINT64_C(1) << REGISTER_COUNT) - 1)

typedef struct {
    uintptr_t values[REGISTER_COUNT];
    uint64_t known; // a bit for each register
} Registers;

static inline bool register_is_known(const Registers *registers, uint64_t number) {
    return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline void register_set(Registers *registers, uint64_t number, uintptr_t value) {
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

static inline void register_forget(Registers *registers, uint64_t number) {
    registers->known &= ~(UINT64_C(1) << number);
}

// Without the signature that pointer authentication puts in its high bits.
static inline uintptr_t cpu_plain_address(uintptr_t address) {
#ifdef __aarch64__
    register uintptr_t link __asm__("x30") = address;
    __asm__("hint #7" : "+r"(link)); // xpaclri, which older CPUs skip
    return link;
#else
    return address;
#endif
}

// Where the instruction is that a pc or a function's symbol stands for.
static inline uintptr_t cpu_instruction_address(uintptr_t pc) {
    return (int)CPU_ELF_MACHINE == EM_ARM ? pc & ~(uintptr_t)1 : pc;
}

void cpu_registers_from_context(Registers *registers, const ucontext_t *context);

// Steps to the interrupted frame, if this one is the code that a signal handler returns to.
// Otherwise the registers are unchanged.
bool cpu_step_from_signal(Registers *registers, View *view);

// Steps to the caller of code that has no unwind table. `interrupted` says that the frame may be
// at any instruction, not just at a call.
bool cpu_step_by_frame_pointer(Registers *registers, View *view, bool interrupted);

// Steps to the caller of an interrupted function that has put nothing on the stack.
bool cpu_step_from_leaf(Registers *registers, View *view);

// Whether the instruction before `address` could be a call, or a signal handler returns there.
bool cpu_follows_call(View *view, uintptr_t address);

// Most ARM code has no unwind table, and no frame pointer that can be followed.
#ifdef __arm__
// Steps to the caller by reading the code up to its return. False, with the registers unchanged, if
// no path that was tried leads to just after a call.
bool cpu_step_by_looking_ahead(Registers *registers, View *view, bool interrupted);
// Likewise, by the nearest prologue before it.
bool cpu_step_by_looking_back(Registers *registers, View *view);
// Whether the thread ends here, as it does when its first function returns to `clone`.
bool cpu_exits_at(View *view, uintptr_t pc);
#else
#define cpu_step_by_looking_ahead(registers, view, interrupted) false
#define cpu_step_by_looking_back(registers, view) false
#define cpu_exits_at(view, pc) false
#endif
