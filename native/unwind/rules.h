// Finds the unwind rule for an address in whichever table its module has, and remembers it.
// May run in a signal handler. A cache serves one walk at a time.
#pragma once

#include "unwind/compact_rule.h"
#include "unwind/modules.h"

// Half a cache line, which is all that a warm step reads besides the stack.
typedef struct {
    CompactRule compact;
    uint8_t kind : 3;
    bool is_permanent : 1;      // as its module is
    bool awaits_tables : 1;     // its file may have a better rule
    bool precedes_function : 1; // it has no rule, and is the last byte before one that has
    uint16_t module;
    uint32_t offset, function; // as in a frame
    uint64_t pc;
} CachedRule;

enum { RULE_SET_BITS = 12, KEPT_ROWS = 256 };

// Zero is an empty cache.
typedef struct {
    CfiMachine machine;
    struct {
        uintptr_t pc;
        size_t module;
        Rule rule;
    } full[64];
    // A sample's first address is mostly new, but shares a compact rule with an earlier one.
    size_t row_count;
    Range rows[KEPT_ROWS];
    CachedRule row_rules[KEPT_ROWS];
    _Alignas(16) CachedRule sets[1 << RULE_SET_BITS][2];
} RuleCache;

static inline CachedRule *rules_set(RuleCache *cache, uintptr_t pc) {
    return cache->sets[(uint32_t)pc * UINT32_C(0x9e3779b1) >> (32 - RULE_SET_BITS)];
}

// Null if it is not cached. Its module may have been unloaded since.
static inline const CachedRule *rules_recall(RuleCache *cache, uintptr_t pc) {
    const CachedRule *rule = rules_set(cache, pc);
    if (__builtin_expect(rule->pc != pc, false) && (++rule)->pc != pc) return NULL;
    return rule->kind == RULE_UNUSED ? NULL : rule;
}

// The results last until the next call of either.
const CachedRule *rules_learn(RuleCache *cache, View *view, const Modules *modules, size_t module,
                              uintptr_t pc);
// Null if it can no longer be read.
const Rule *rules_in_full(RuleCache *cache, View *view, const Modules *modules,
                          const CachedRule *cached);
