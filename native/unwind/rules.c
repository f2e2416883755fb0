#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/rules.h"

#include "unwind/exidx.h"
#include "unwind/file_tables.h"

enum { SMALLEST_START = 44 };

typedef struct {
    RuleKind kind;
    uintptr_t function;
    bool awaits_tables;
    Range row; // other addresses with the same finding, if any are known
} Finding;

// On AArch64 the PLT pushes two words on its way to the loader, and glibc's table for the code that
// it jumps to leaves them out of the frame. No other table saves the return address above the CFA.
static bool is_lazy_binder(const Rule *rule) {
    Saved link = rule->saved[REGISTER_RETURN];
    return link.kind == SAVED_AT_OFFSET && link.operand == WORD_SIZE && !rule->is_signal_frame;
}

static void mend_lazy_binder(CfiMachine *machine, uintptr_t pc, Rule *rule) {
    enum { PUSHED = 2 * WORD_SIZE, INSTRUCTION_SIZE = 4 };
    // The table says so only from the second instruction on.
    Rule second;
    if (!is_lazy_binder(rule) &&
        !(pc == machine->fde.function_start && cfi_rule(machine, pc + INSTRUCTION_SIZE, &second) &&
          is_lazy_binder(&second)))
        return;
    rule->cfa_operand += PUSHED;
    for (Saved *saved = rule->saved; saved < rule->saved + REGISTER_COUNT; saved++)
        if (saved->kind == SAVED_AT_OFFSET) saved->operand -= PUSHED;
}

static Finding run_entry(CfiMachine *machine, uintptr_t pc, Rule *rule) {
    Finding found = {.kind = RULE_CORRUPT, .function = machine->fde.function_start};
    if (!cfi_rule(machine, pc, rule)) return found;
    found.kind = RULE_FULL;
    found.row = machine->row; // mending runs the machine again
    if ((int)CPU_ELF_MACHINE == EM_AARCH64) mend_lazy_binder(machine, pc, rule);
    return found;
}

static Finding decode(CfiMachine *machine, View *view, const Module *module, uintptr_t pc,
                      Rule *rule) {
    if (module->is_permanent) view_pin(view, (Range){module->start, module->end});
    const FileTables *tables = module->tables;
    Fde *fde = &machine->fde;
    if (eh_frame_find(view, module->eh_frame_header, pc, fde)) return run_entry(machine, pc, rule);
    Finding found = {.kind = RULE_ABSENT, .function = pc, .awaits_tables = !tables};
    if (tables)
        found.kind = go_table_rule(&tables->go, view, module->bias, pc, &found.function, rule);
    if (found.kind != RULE_ABSENT || found.function != pc) return found;
    if (tables && file_tables_find(tables, view, module->bias, pc, fde)) {
        found = run_entry(machine, pc, rule);
        found.row = (Range){0}; // the tables above may have a better rule for part of it
        return found;
    }
    found.kind = exidx_rule(view, module->exidx, pc, rule);
    // ARM's `_start` has neither a rule nor a size.
    if (pc - module->entry < SMALLEST_START) found.function = module->entry;
    return found;
}

static bool recall_row(const RuleCache *cache, size_t module, uintptr_t pc, CachedRule *rule) {
    for (size_t row = 0; row < cache->row_count && row < KEPT_ROWS; row++)
        if (range_has(cache->rows[row], pc) && cache->row_rules[row].module == module) {
            *rule = cache->row_rules[row];
            return true;
        }
    return false;
}

static void keep_row(RuleCache *cache, Range range, const CachedRule *rule) {
    size_t row = cache->row_count++ % KEPT_ROWS;
    cache->rows[row] = range;
    cache->row_rules[row] = *rule;
}

// All but its `pc` and `offset`.
static void look_up(RuleCache *cache, View *view, const Modules *modules, size_t index,
                    uintptr_t pc, CachedRule *cached) {
    const Module *module = &modules->entries[index];
    Rule rule;
    CompactRule compact = {0};
    Finding found = decode(&cache->machine, view, module, pc, &rule);
    RuleKind kind = found.kind;
    if (kind == RULE_FULL && rule_is_outermost(&rule)) kind = RULE_OUTERMOST;
    if (kind == RULE_FULL && compact_rule_make(&rule, &compact)) kind = RULE_COMPACT;
    bool precedes_function = kind == RULE_ABSENT && eh_frame_find(view, module->eh_frame_header,
                                                                  pc + 1, &cache->machine.fde);
    *cached = (CachedRule){.compact = compact,
                           .kind = kind,
                           .is_permanent = module->is_permanent,
                           .awaits_tables = found.awaits_tables,
                           .precedes_function = precedes_function,
                           .module = (uint16_t)index,
                           .function = (uint32_t)(found.function - module->start)};
    if (kind == RULE_COMPACT && range_has(found.row, pc)) keep_row(cache, found.row, cached);
}

const CachedRule *rules_learn(RuleCache *cache, View *view, const Modules *modules, size_t index,
                              uintptr_t pc) {
    CachedRule *set = rules_set(cache, pc);
    if (set[0].pc != pc) set[1] = set[0];
    if (!recall_row(cache, index, pc, set)) look_up(cache, view, modules, index, pc, set);
    set->offset = (uint32_t)(pc - modules->entries[index].start);
    set->pc = pc;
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
