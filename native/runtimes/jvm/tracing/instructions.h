// The JVM's instruction set: sizes, jumps, and what each instruction does to the operand stack.
#pragma once

#include "runtimes/jvm/tracing/method_code.h"

enum {
    OP_ACONST_NULL = 1,
    OP_LDC = 18,
    OP_LDC_W,
    OP_LDC2_W,
    OP_ILOAD,
    OP_LLOAD,
    OP_FLOAD,
    OP_DLOAD,
    OP_ALOAD,
    OP_ILOAD_0,
    OP_ALOAD_3 = 45,
    OP_ISTORE = 54,
    OP_LSTORE,
    OP_ASTORE = 58,
    OP_ISTORE_0,
    OP_ASTORE_3 = 78,
    OP_DUP = 89,
    OP_SWAP = 95,
    OP_IINC = 132,
    OP_I2L,
    OP_F2D = 141,
    OP_IFEQ = 153,
    OP_GOTO = 167,
    OP_JSR,
    OP_RET,
    OP_TABLESWITCH,
    OP_LOOKUPSWITCH,
    OP_IRETURN,
    OP_RETURN = 177,
    OP_GETSTATIC,
    OP_PUTSTATIC,
    OP_GETFIELD,
    OP_PUTFIELD,
    OP_INVOKEVIRTUAL,
    OP_INVOKESPECIAL,
    OP_INVOKESTATIC,
    OP_INVOKEINTERFACE,
    OP_INVOKEDYNAMIC,
    OP_NEW,
    OP_ATHROW = 191,
    OP_WIDE = 196,
    OP_MULTIANEWARRAY,
    OP_IFNULL,
    OP_IFNONNULL,
    OP_GOTO_W,
    OP_JSR_W,
};

typedef struct {
    size_t offset;
    Slice bytes;
    unsigned opcode; // of the plain form: `iload` for `iload_1` and `wide iload` too
    size_t operand;  // a slot or a constant
    // Jumps are distances of `jump_size` bytes, found in `operands` by `instruction_jump_place`.
    Slice operands;
    size_t jump_count, jump_size;
} Instruction;

// False at the end of the code, and for what is no instruction.
bool instruction_read(Instruction *instruction, Slice code, size_t offset);

static inline bool instruction_next(Instruction *instruction, Slice code) {
    return instruction_read(instruction, code, instruction->offset + instruction->bytes.size);
}

size_t instruction_jump_place(const Instruction *instruction, size_t jump);
// It may lie outside the code.
size_t instruction_target(const Instruction *instruction, size_t jump);
bool instruction_is_return(const Instruction *instruction);
bool instruction_goes_on(const Instruction *instruction);

typedef struct {
    size_t pops, pushes; // in slots
    SlotKind pushed;
} Effect;

// Not for `dup` and its relatives up to `swap`, which push what they find.
Effect instruction_effect(const Instruction *instruction, const Constants *constants);
