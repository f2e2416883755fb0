#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/cfi.h"

#include "unwind/expression.h"

enum {
    CFA_NOP = 0x00,
    CFA_SET_LOC,
    CFA_ADVANCE_LOC1,
    CFA_ADVANCE_LOC2,
    CFA_ADVANCE_LOC4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_VAL_OFFSET,
    CFA_VAL_OFFSET_SF,
    CFA_VAL_EXPRESSION,
    CFA_AARCH64_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_GNU_NEGATIVE_OFFSET_EXTENDED,
    // These three carry an operand in their low six bits.
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

static bool save(Rule *rule, uint64_t number, SavedKind kind, uint64_t operand) {
    if (number >= REGISTER_COUNT) return true; // vector registers never locate a frame
    rule->saved[number] = (Saved){kind, (int32_t)operand};
    return rule->saved[number].operand == (int64_t)operand;
}

static bool define_cfa(Rule *rule, uint64_t number, uint64_t operand) {
    rule->cfa_register = (uint8_t)(number < REGISTER_COUNT ? number : REGISTER_COUNT);
    rule->cfa_operand = (int32_t)operand;
    return rule->cfa_operand == (int64_t)operand;
}

static uint64_t skip_expression(Stream *stream, const Rule *rule) {
    uint64_t operand = (uint64_t)(intptr_t)(stream->at - rule->origin);
    stream_skip(stream, stream_uleb(stream));
    return operand;
}

static bool define_cfa_by_expression(Rule *rule, uint64_t operand) {
    rule->cfa_register = CFA_BY_EXPRESSION;
    rule->cfa_expression = (int32_t)operand;
    return rule->cfa_expression == (int64_t)operand;
}

static bool execute_on_register(const CfiMachine *machine, Stream *in, uint8_t opcode,
                                uint64_t number, Rule *rule) {
    uint64_t scale = machine->fde.data_alignment;
    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
        return save(rule, number, SAVED_AT_OFFSET, stream_uleb(in) * scale);
    case CFA_OFFSET_EXTENDED_SF:
        return save(rule, number, SAVED_AT_OFFSET, stream_sleb(in) * scale);
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        return save(rule, number, SAVED_AT_OFFSET, -stream_uleb(in) * scale);
    case CFA_VAL_OFFSET:
        return save(rule, number, SAVED_AS_OFFSET, stream_uleb(in) * scale);
    case CFA_VAL_OFFSET_SF:
        return save(rule, number, SAVED_AS_OFFSET, stream_sleb(in) * scale);
    case CFA_UNDEFINED:
        return save(rule, number, SAVED_NOWHERE, 0);
    case CFA_SAME_VALUE:
        return save(rule, number, SAVED_UNCHANGED, 0);
    case CFA_REGISTER:
        return save(rule, number, SAVED_IN_REGISTER, stream_uleb(in));
    case CFA_EXPRESSION:
        return save(rule, number, SAVED_AT_EXPRESSION, skip_expression(in, rule));
    case CFA_VAL_EXPRESSION:
        return save(rule, number, SAVED_AS_EXPRESSION, skip_expression(in, rule));
    case CFA_DEF_CFA:
        return define_cfa(rule, number, stream_uleb(in));
    case CFA_DEF_CFA_SF:
        return define_cfa(rule, number, stream_sleb(in) * scale);
    case CFA_DEF_CFA_REGISTER:
        return define_cfa(rule, number, (uint64_t)rule->cfa_operand);
    case CFA_RESTORE_EXTENDED:
        if (number < REGISTER_COUNT) rule->saved[number] = machine->initial.saved[number];
        return true;
    default:
        return false;
    }
}

static bool advance(CfiMachine *machine, uint64_t steps) {
    machine->location += steps * machine->fde.code_alignment;
    return true;
}

static bool execute(CfiMachine *machine, Stream *in, Rule *rule) {
    uint8_t opcode = stream_byte(in), low_bits = opcode & 0x3f;
    switch (opcode < CFA_ADVANCE_LOC ? opcode : opcode - low_bits) {
    case CFA_NOP:
    case CFA_AARCH64_NEGATE_RA_STATE: // every return address is stripped, signed or not
        return true;
    case CFA_ADVANCE_LOC:
        return advance(machine, low_bits);
    case CFA_ADVANCE_LOC1:
        return advance(machine, stream_unsigned(in, 1));
    case CFA_ADVANCE_LOC2:
        return advance(machine, stream_unsigned(in, 2));
    case CFA_ADVANCE_LOC4:
        return advance(machine, stream_unsigned(in, 4));
    case CFA_SET_LOC:
        machine->location = machine->fde.bias + eh_frame_pointer(in, machine->fde.pointer_encoding);
        return true;
    case CFA_GNU_ARGS_SIZE:
        stream_uleb(in);
        return true;
    case CFA_REMEMBER_STATE:
        if (machine->remembered_count == LENGTH(machine->remembered)) return false;
        machine->remembered[machine->remembered_count++] = *rule;
        return true;
    case CFA_RESTORE_STATE:
        if (!machine->remembered_count) return false;
        *rule = machine->remembered[--machine->remembered_count];
        return true;
    case CFA_DEF_CFA_OFFSET:
        return define_cfa(rule, rule->cfa_register, stream_uleb(in));
    case CFA_DEF_CFA_OFFSET_SF:
        return define_cfa(rule, rule->cfa_register, stream_sleb(in) * machine->fde.data_alignment);
    case CFA_DEF_CFA_EXPRESSION:
        return define_cfa_by_expression(rule, skip_expression(in, rule));
    case CFA_OFFSET:
        return execute_on_register(machine, in, CFA_OFFSET_EXTENDED, low_bits, rule);
    case CFA_RESTORE:
        return execute_on_register(machine, in, CFA_RESTORE_EXTENDED, low_bits, rule);
    default:
        return execute_on_register(machine, in, opcode, stream_uleb(in), rule);
    }
}

static bool run(CfiMachine *machine, Stream in, uintptr_t pc, Rule *rule) {
    while (stream_has_more(&in) && machine->location <= pc) {
        if (machine->location > machine->row.start) machine->row.start = machine->location;
        if (!execute(machine, &in, rule)) return false;
    }
    if (machine->location > pc && machine->location < machine->row.end)
        machine->row.end = machine->location;
    return !in.failed;
}

bool cfi_rule(CfiMachine *machine, uintptr_t pc, Rule *rule) {
    Fde *fde = &machine->fde;
    if (fde->return_register >= REGISTER_COUNT) return false;
    *rule = machine->initial = (Rule){.origin = fde->instructions.at,
                                      .cfa_register = REGISTER_COUNT,
                                      .return_register = (uint8_t)fde->return_register,
                                      .is_signal_frame = fde->is_signal_frame,
                                      .is_in_copy = !fde->instructions.view};
    machine->location = fde->function_start;
    machine->row = (Range){fde->function_start, fde->function_start + fde->function_size};
    machine->remembered_count = 0;
    if (!run(machine, fde->common_instructions, pc, rule)) return false;
    machine->initial = *rule;
    return run(machine, fde->instructions, pc, rule);
}

// That it lies within its entry was checked when the rule was made.
static Stream expression_at(const Rule *rule, View *view, uintptr_t operand) {
    return (Stream){rule->is_in_copy ? NULL : view, rule->origin + operand, UINTPTR_MAX, false};
}

static bool find_cfa(const Rule *rule, View *view, const Registers *frame, uintptr_t *cfa) {
    uintptr_t operand = (uintptr_t)rule->cfa_operand, place = (uintptr_t)rule->cfa_expression;
    if (rule->cfa_register == CFA_BY_EXPRESSION)
        return expression_evaluate(expression_at(rule, view, place), view, frame, NULL, cfa);
    if (!register_is_known(frame, rule->cfa_register)) return false;
    *cfa = frame->values[rule->cfa_register] + operand;
    return true;
}

static bool recover(const Rule *rule, Saved saved, View *view, const Registers *frame,
                    uintptr_t cfa, uintptr_t *value) {
    uintptr_t operand = (uintptr_t)saved.operand;
    switch (saved.kind) {
    case SAVED_AT_OFFSET:
        return VIEW_READ(view, cfa + operand, value);
    case SAVED_AS_OFFSET:
        *value = cfa + operand;
        return true;
    case SAVED_IN_REGISTER:
        if (!register_is_known(frame, operand)) return false;
        *value = frame->values[operand];
        return true;
    case SAVED_AT_EXPRESSION:
        return expression_evaluate(expression_at(rule, view, operand), view, frame, &cfa, value) &&
               VIEW_READ(view, *value, value);
    case SAVED_AS_EXPRESSION:
        return expression_evaluate(expression_at(rule, view, operand), view, frame, &cfa, value);
    default:
        return false;
    }
}

bool cfi_step(const Rule *rule, View *view, const Registers *frame, Registers *caller) {
    uintptr_t cfa;
    if (!find_cfa(rule, view, frame, &cfa)) return false;
    *caller = *frame;
    register_set(caller, REGISTER_SP, cfa);
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (rule->saved[number].kind == SAVED_UNCHANGED) continue;
        uintptr_t value;
        if (recover(rule, rule->saved[number], view, frame, cfa, &value))
            register_set(caller, number, value);
        else
            register_forget(caller, number);
    }
    if (!register_is_known(caller, rule->return_register)) return false;
    register_set(caller, REGISTER_PC, cpu_plain_address(caller->values[rule->return_register]));
    return register_is_known(caller, REGISTER_SP);
}

#endif
