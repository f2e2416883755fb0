#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/compact_rule.h"

static bool count_words(int64_t bytes, uint16_t *words) {
    *words = (uint16_t)(bytes / WORD_SIZE);
    return (int64_t)*words * WORD_SIZE == bytes;
}

bool compact_rule_make(const Rule *rule, CompactRule *compact) {
    if (rule->is_signal_frame || rule->ends_at_null_frame ||
        rule->return_register != REGISTER_RETURN)
        return false;
    int32_t lowest = 0;
    for (const Saved *saved = rule->saved; saved < rule->saved + REGISTER_COUNT; saved++)
        if (saved->kind == SAVED_AT_OFFSET && saved->operand < lowest) lowest = saved->operand;

    uint64_t run = 0;
    for (int number = 0; number < REGISTER_COUNT; number++) {
        Saved saved = rule->saved[number];
        if (saved.kind == SAVED_UNCHANGED) continue;
        int code = number - REGISTER_RETURN + CODE_OF_RETURN;
        uint16_t place;
        if (saved.kind != SAVED_AT_OFFSET || number == REGISTER_SP || code < 1 ||
            code > CODE_OF_RETURN || !count_words(saved.operand - lowest, &place) ||
            place >= LONGEST_RUN || (run >> place * CODE_BITS) % (1 << CODE_BITS))
            return false;
        run |= (uint64_t)code << place * CODE_BITS;
    }
    uint16_t cfa_words, run_words;
    if (rule->cfa_register >= REGISTER_COUNT || !count_words(rule->cfa_operand, &cfa_words) ||
        !count_words(-lowest, &run_words))
        return false;
    *compact = (CompactRule){run, cfa_words, run_words, rule->cfa_register};
    return true;
}

#endif
