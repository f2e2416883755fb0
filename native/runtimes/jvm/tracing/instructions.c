#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/instructions.h"

// For each opcode: its size, the slots that it pops, and what it pushes, as in a descriptor. R is a
// return address, and ? depends on the operand.
// clang-format off
static const char traits[][4] = {
    "10V", "10L", "10I", "10I", "10I", "10I", "10I", "10I", "10I",  // nop, constants
    "10J", "10J", "10F", "10F", "10F", "10D", "10D", "20I", "30I", "20?", "30?", "30?",
    "20I", "20J", "20F", "20D", "20L",                              // loads
    [46] = "12I", "12J", "12F", "12D", "12L", "12I", "12I", "12I",  // from arrays
    "21V", "22V", "21V", "22V", "21V",                              // stores
    [79] = "13V", "14V", "13V", "14V", "13V", "13V", "13V", "13V",  // into arrays
    "11V", "12V", "10?", "10?", "10?", "10?", "10?", "10?", "10?",  // pop, dup, swap
    "12I", "14J", "12F", "14D", "12I", "14J", "12F", "14D",         // add, sub
    "12I", "14J", "12F", "14D", "12I", "14J", "12F", "14D",         // mul, div
    "12I", "14J", "12F", "14D", "11I", "12J", "11F", "12D",         // rem, neg
    "12I", "13J", "12I", "13J", "12I", "13J",                       // shifts
    "12I", "14J", "12I", "14J", "12I", "14J", "30V",                // and, or, xor, iinc
    "11J", "11F", "11D", "12I", "12F", "12D", "11I", "11J", "11D",  // conversions
    "12I", "12J", "12F", "11I", "11I", "11I",
    "14I", "12I", "12I", "14I", "14I",                              // comparisons
    "31V", "31V", "31V", "31V", "31V", "31V",                       // if
    "32V", "32V", "32V", "32V", "32V", "32V", "32V", "32V",
    "30V", "30R", "20V", "11V", "11V",                              // goto, jsr, ret, switches
    "11V", "12V", "11V", "12V", "11V", "10V",                       // returns
    "30?", "30?", "30?", "30?", "30?", "30?", "30?", "50?", "50?",  // fields, calls
    "30L", "21L", "31L", "11I", "11V", "31L", "31I", "11V", "11V",  // new to monitorexit
    "10V", "40?", "31V", "31V", "50V", "50R",                       // wide to jsr_w
};
// clang-format on
_Static_assert(LENGTH(traits) == OP_JSR_W + 1, "each opcode has its row");

static bool names_slot(unsigned opcode) {
    return (opcode >= OP_ILOAD && opcode <= OP_ALOAD) ||
           (opcode >= OP_ISTORE && opcode <= OP_ASTORE) || opcode == OP_IINC || opcode == OP_RET;
}

static void take_switch(Instruction *instruction, Slice *rest) {
    take(rest, 3 - instruction->offset % 4);
    Slice start = *rest;
    take(rest, 4);
    int64_t cases = (int32_t)take_number(rest, 4);
    bool is_table = instruction->opcode == OP_TABLESWITCH;
    if (is_table) cases = (int32_t)take_number(rest, 4) - cases + 1;
    take(rest, cases < 0 || cases > UINT16_MAX ? SIZE_MAX : (size_t)cases * (is_table ? 4 : 8));
    instruction->operands = slice_between(start, *rest);
    instruction->jump_count = (size_t)cases + 1;
    instruction->jump_size = 4;
}

static void take_operands(Instruction *instruction, Slice *rest, bool is_wide) {
    unsigned opcode = instruction->opcode;
    size_t size = (size_t)(traits[opcode][0] - '1') << is_wide;
    Slice operands = instruction->operands = take(rest, size);
    bool is_short = (names_slot(opcode) && !is_wide) || opcode == OP_LDC;
    instruction->operand = take_number(&operands, is_short ? 1 : 2);
    instruction->jump_count = (opcode >= OP_IFEQ && opcode <= OP_JSR) || opcode >= OP_IFNULL;
    instruction->jump_size = size;
}

bool instruction_read(Instruction *instruction, Slice code, size_t offset) {
    take(&code, offset);
    Slice rest = code;
    unsigned opcode = take_number(&rest, 1);
    bool is_wide = opcode == OP_WIDE;
    if (is_wide) opcode = take_number(&rest, 1);
    *instruction = (Instruction){.offset = offset, .opcode = opcode};
    if (opcode >= LENGTH(traits) || (is_wide && !names_slot(opcode))) return false;
    if (!traits[opcode][0]) {
        bool is_load = opcode <= OP_ALOAD_3;
        unsigned rank = opcode - (is_load ? OP_ILOAD_0 : OP_ISTORE_0);
        instruction->opcode = (is_load ? OP_ILOAD : OP_ISTORE) + rank / 4;
        instruction->operand = rank % 4;
    } else if (opcode == OP_TABLESWITCH || opcode == OP_LOOKUPSWITCH) {
        take_switch(instruction, &rest);
    } else {
        take_operands(instruction, &rest, is_wide);
    }
    instruction->bytes = slice_between(code, rest);
    return !rest.has_failed;
}

// A switch has its default first, and its first case after 12 bytes.
size_t instruction_jump_place(const Instruction *instruction, size_t jump) {
    return jump ? 12 + (jump - 1) * (instruction->opcode == OP_TABLESWITCH ? 4 : 8) : 0;
}

size_t instruction_target(const Instruction *instruction, size_t jump) {
    Slice operands = instruction->operands;
    take(&operands, instruction_jump_place(instruction, jump));
    uint32_t bits = take_number(&operands, instruction->jump_size);
    int32_t distance = instruction->jump_size == 2 ? (int16_t)bits : (int32_t)bits;
    return instruction->offset + (size_t)distance;
}

bool instruction_is_return(const Instruction *instruction) {
    return instruction->opcode >= OP_IRETURN && instruction->opcode <= OP_RETURN;
}

bool instruction_goes_on(const Instruction *instruction) {
    unsigned opcode = instruction->opcode;
    return !(opcode >= OP_RET && opcode <= OP_RETURN) && opcode != OP_GOTO && opcode != OP_GOTO_W &&
           opcode != OP_ATHROW;
}

static Effect effect_of(size_t pops, Slice result) {
    SlotKind kind = kind_of(result);
    return (Effect){pops, slice_is(result, "V") ? 0 : kind_width(kind), kind};
}

static Slice type_of_constant(const Constants *constants, size_t index) {
    unsigned tag = constants_tag(constants, index);
    if (tag == CONSTANT_DYNAMIC) return constants_member(constants, index).descriptor;
    bool is_number = tag >= CONSTANT_INT && tag <= CONSTANT_DOUBLE;
    return (Slice){(const uint8_t *)(is_number ? &"IFJD"[tag - CONSTANT_INT] : "L"), 1, false};
}

Effect instruction_effect(const Instruction *instruction, const Constants *constants) {
    unsigned opcode = instruction->opcode;
    const char *trait = traits[opcode];
    if (trait[2] != '?') return effect_of((size_t)(trait[1] - '0'), slice_of(trait + 2));
    if (opcode <= OP_LDC2_W) return effect_of(0, type_of_constant(constants, instruction->operand));
    if (opcode == OP_MULTIANEWARRAY) return effect_of(instruction->operands.at[2], slice_of("L"));

    Slice type = constants_member(constants, instruction->operand).descriptor;
    size_t pops = opcode >= OP_GETFIELD && opcode != OP_INVOKESTATIC && opcode != OP_INVOKEDYNAMIC;
    if (opcode == OP_PUTSTATIC || opcode == OP_PUTFIELD)
        return effect_of(pops + kind_width(kind_of(type)), slice_of("V"));
    if (opcode >= OP_INVOKEVIRTUAL)
        for (Slice parameters = take_parameters(&type); parameters.size;)
            pops += kind_width(kind_of(take_descriptor(&parameters)));
    return effect_of(pops, type);
}

#endif
