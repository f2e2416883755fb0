// DWARF call frame information: turns an entry's instructions into the rule for one address, and
// steps from a frame to its caller by that rule. May run in a signal handler.
#pragma once

#include "unwind/cpu.h"
#include "unwind/eh_frame.h"

// Where the caller's value of a register is. The CFA is the caller's stack pointer.
typedef enum {
    SAVED_UNCHANGED,
    SAVED_NOWHERE,
    SAVED_AT_OFFSET,     // *(cfa + operand)
    SAVED_AS_OFFSET,     // cfa + operand
    SAVED_IN_REGISTER,   // registers[operand]
    SAVED_AT_EXPRESSION, // *evaluate(origin + operand)
    SAVED_AS_EXPRESSION, // evaluate(origin + operand)
} SavedKind;

typedef struct {
    unsigned kind : 3;
    signed operand : 29;
} Saved;

enum { CFA_BY_EXPRESSION = UINT8_MAX };

typedef struct {
    uintptr_t origin;
    int32_t cfa_operand;    // cfa = registers[cfa_register] + cfa_operand
    int32_t cfa_expression; // or evaluate(origin + cfa_expression)
    uint8_t cfa_register;   // or CFA_BY_EXPRESSION
    uint8_t return_register;
    bool is_signal_frame;
    bool is_in_copy;         // `origin` is in a buffer of our own
    bool ends_at_null_frame; // a null frame pointer makes it the outermost
    Saved saved[REGISTER_COUNT];
} Rule;

typedef enum {
    RULE_UNUSED,
    RULE_COMPACT,
    RULE_FULL,
    RULE_OUTERMOST,
    RULE_ABSENT,
    RULE_CORRUPT,
} RuleKind;

// Working space, kept off the stack of the sampled thread.
typedef struct {
    Fde fde;
    Rule initial, remembered[8];
    size_t remembered_count;
    uintptr_t location;
    Range row; // the addresses that have the same rule as the last one asked for
} CfiMachine;

// Runs `machine->fde` up to `pc`. False if its instructions are corrupt or unknown.
bool cfi_rule(CfiMachine *machine, uintptr_t pc, Rule *rule);

static inline bool rule_is_outermost(const Rule *rule) {
    return rule->saved[rule->return_register].kind == SAVED_NOWHERE;
}

// False if the caller's stack pointer or return address cannot be had.
bool cfi_step(const Rule *rule, View *view, const Registers *frame, Registers *caller);
