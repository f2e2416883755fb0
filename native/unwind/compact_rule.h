// The rule of nearly every frame, in thirteen bytes: the CFA is a register
// plus some words, and the saved registers lie in one short run. May run in a signal handler.
#pragma once

#include "unwind/cfi.h"

typedef struct __attribute__((packed)) {
    // A four-bit code for each word of the run, lowest first: zero, or the register saved there.
    uint64_t run;
    uint16_t cfa_words; // above its register
    uint16_t run_words; // below the CFA
    uint8_t cfa_register;
} CompactRule;

// The codes are for the return address and the registers just below it, which calls preserve.
enum { CODE_OF_RETURN = 15, CODE_BITS = 4, LONGEST_RUN = 16 };

// False if the rule has no such form.
bool compact_rule_make(const Rule *rule, CompactRule *compact);

// As `cfi_step`, but in place.
static inline bool compact_rule_step(const CompactRule *rule, View *view, Registers *registers) {
    if (!register_is_known(registers, rule->cfa_register)) return false;
    // Each step waits for the one before. With a branch, the CPU need not wait to learn which.
    uintptr_t cfa = registers->values[REGISTER_SP];
    if (__builtin_expect(rule->cfa_register != REGISTER_SP, false))
        cfa = registers->values[rule->cfa_register];
    cfa += (uintptr_t)rule->cfa_words * WORD_SIZE;
    uint64_t run = rule->run, known = registers->known | UINT64_C(1) << REGISTER_SP;
    uintptr_t copy[LONGEST_RUN];
    size_t length = run ? LONGEST_RUN - (size_t)__builtin_clzll(run) / CODE_BITS : 0;
    const uint8_t *word =
        view_bytes(view, cfa - (uintptr_t)rule->run_words * WORD_SIZE, length * WORD_SIZE, copy);
    if (!word) return false;
    for (; run; run >>= CODE_BITS, word += WORD_SIZE) {
        unsigned code = run % (1 << CODE_BITS), number = code + REGISTER_RETURN - CODE_OF_RETURN;
        if (!code) continue;
        copy_unchecked(&registers->values[number], word, WORD_SIZE);
        known |= UINT64_C(1) << number;
    }
    registers->known = known;
    registers->values[REGISTER_SP] = cfa;
    registers->values[REGISTER_PC] = cpu_plain_address(registers->values[REGISTER_RETURN]);
    return known >> REGISTER_RETURN & 1;
}
