#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/rules.h"

#include "unwind/exidx.h"

typedef struct {
    RuleKind kind;
    uintptr_t function;
    bool is_for_calls_only;
} Finding;

static Finding decode(CfiMachine *machine, View *view, const Module *module, uintptr_t pc,
                      Rule *rule) {
    if (module->is_permanent) view_pin(view, (Range){module->start, module->end});
    if (eh_frame_find(view, module->eh_frame_header, pc, &machine->fde))
        return (Finding){cfi_rule(machine, pc, rule) ? RULE_FULL : RULE_CORRUPT,
                         machine->fde.function_start, false};
    return (Finding){exidx_rule(view, module->exidx, pc, rule), pc, true};
}

const CachedRule *rules_learn(RuleCache *cache, View *view, const Modules *modules, size_t index,
                              uintptr_t pc) {
    const Module *module = &modules->entries[index];
    Rule rule;
    CompactRule compact = {0};
    Finding found = decode(&cache->machine, view, module, pc, &rule);
    RuleKind kind = found.kind;
    if (kind == RULE_FULL && rule_is_outermost(&rule)) kind = RULE_OUTERMOST;
    if (kind == RULE_FULL && compact_rule_make(&rule, &compact)) kind = RULE_COMPACT;

    CachedRule *set = rules_set(cache, pc);
    if (set[0].pc != pc) set[1] = set[0];
    set[0] = (CachedRule){.compact = compact,
                          .kind = kind,
                          .is_permanent = module->is_permanent,
                          .is_for_calls_only = found.is_for_calls_only,
                          .module = (uint16_t)index,
                          .offset = (uint32_t)(pc - module->start),
                          .function = (uint32_t)(found.function - module->start),
                          .pc = pc};
    return set;
}

const Rule *rules_in_full(RuleCache *cache, View *view, const Modules *modules,
                          const CachedRule *cached) {
    uintptr_t pc = (uintptr_t)cached->pc;
    __typeof__(*cache->full) *kept = &cache->full[scramble(pc) % LENGTH(cache->full)];
    if (kept->pc == pc && kept->module == cached->module) return &kept->rule;
    const Module *module = &modules->entries[cached->module];
    bool is_found = decode(&cache->machine, view, module, pc, &kept->rule).kind == RULE_FULL;
    kept->pc = is_found ? pc : 0;
    kept->module = cached->module;
    return is_found ? &kept->rule : NULL;
}

#endif
