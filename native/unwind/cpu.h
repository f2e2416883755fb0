// What the walker must know about a CPU; each has a file that implements this.
// All of it may run in a signal handler.
#pragma once

#include <elf.h>
#include <ucontext.h>

#include "unwind/memory.h"

// Registers go by their DWARF numbers.
#if defined(__x86_64__)
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_PC = 16, REGISTER_COUNT = 17 };
enum { CPU_ELF_MACHINE = EM_X86_64, CPU_ELF_CLASS = ELFCLASS64 };
#endif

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

void cpu_registers_from_context(Registers *registers, const ucontext_t *context);

// Steps to the caller of code that has no unwind table. `interrupted` says that the frame may be
// at any instruction, not just at a call.
bool cpu_step_by_frame_pointer(Registers *registers, View *view, bool interrupted);

// Steps to the caller of an interrupted function that has put nothing on the stack.
bool cpu_step_from_leaf(Registers *registers, View *view);

// Whether the instruction before `address` could be a call.
bool cpu_follows_call(View *view, uintptr_t address);
