#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/walker.h"

#define OFF_THE_FAST_PATH __attribute__((noinline))

void walker_start(Walker *walker, const Target *target) {
    view_reset(&walker->view, &target->memory);
    walker->modules = target->modules;
    walker->state = WALK_GOING;
    walker->is_interrupted = true;
    walker->is_chained = walker->is_guessed = false;
    walker->checked_count = walker->depth = 0;
    walker->landmark.sp = walker->landmark.pc = 0;
}

static void note_checked(Walker *walker, size_t module) {
    walker->checked[walker->checked_count++ % LENGTH(walker->checked)] = (uint16_t)module;
}

static bool is_loaded(Walker *walker, size_t module) {
    for (size_t each = 0; each < walker->checked_count && each < LENGTH(walker->checked); each++)
        if (walker->checked[each] == module) return true;
    if (!module_is_loaded(&walker->modules->entries[module], &walker->view, &walker->search))
        return false;
    note_checked(walker, module);
    return true;
}

OFF_THE_FAST_PATH static size_t find_module(Walker *walker, uintptr_t pc) {
    for (size_t each = 0; each < walker->checked_count && each < LENGTH(walker->checked); each++)
        if (module_has_code_at(&walker->modules->entries[walker->checked[each]], pc))
            return walker->checked[each];
    size_t module = modules_find(walker->modules, &walker->view, &walker->search, pc);
    if (module != NO_MODULE) note_checked(walker, module);
    return module;
}

// Null for code in no module.
static const CachedRule *find_rule(Walker *walker, uintptr_t pc) {
    const CachedRule *cached = rules_recall(&walker->rules, pc);
    if (cached && cached->awaits_tables && walker->modules->entries[cached->module].tables)
        cached = NULL;
    if (cached && (cached->is_permanent || is_loaded(walker, cached->module))) return cached;
    size_t module = find_module(walker, pc);
    if (module == NO_MODULE) return NULL;
    return rules_learn(&walker->rules, &walker->view, walker->modules, module, pc);
}

static WalkState arrive(Walker *walker, bool is_interrupted) {
    walker->is_interrupted = is_interrupted;
    walker->is_chained = walker->is_guessed = false;
    // Coroutine libraries end their stacks with a null return address.
    return walker->registers.values[REGISTER_PC] || is_interrupted ? WALK_GOING : WALK_REACHED_ROOT;
}

// On AArch64 a guess cannot tell the caller's stack pointer. If the caller has a frame record,
// the frame pointer is where the rule says that the record is, which gives the CFA away.
static void correct_stack_pointer(Registers *registers, const Rule *rule) {
    Saved fp = rule->saved[REGISTER_FP];
    if (rule->cfa_register != REGISTER_SP || fp.kind != SAVED_AT_OFFSET ||
        rule->saved[REGISTER_RETURN].operand != fp.operand + WORD_SIZE ||
        !register_is_known(registers, REGISTER_FP))
        return;
    enum { LARGEST_FRAME = 1 << 20 };
    uintptr_t sp = registers->values[REGISTER_FP] - (uintptr_t)(fp.operand + rule->cfa_operand);
    if (sp - registers->values[REGISTER_SP] < LARGEST_FRAME) registers->values[REGISTER_SP] = sp;
}

static bool has_null_frame_pointer(const Walker *walker) {
    return register_is_known(&walker->registers, REGISTER_FP) &&
           !walker->registers.values[REGISTER_FP];
}

static bool has_vague_stack_pointer(const Walker *walker) {
    return (int)CPU_ELF_MACHINE == EM_AARCH64 && walker->is_guessed;
}

OFF_THE_FAST_PATH static WalkState step_by_full_rule(Walker *walker, const CachedRule *cached) {
    const Rule *rule = rules_in_full(&walker->rules, &walker->view, walker->modules, cached);
    if (!rule) return WALK_BAD_UNWIND_INFO;
    if (rule->ends_at_null_frame && has_null_frame_pointer(walker)) return WALK_REACHED_ROOT;
    // Some tables for a signal's frame leave out registers.
    if (rule->is_signal_frame && cpu_step_from_signal(&walker->registers, &walker->view))
        return arrive(walker, true);
    if (has_vague_stack_pointer(walker)) correct_stack_pointer(&walker->registers, rule);
    walker->callee = walker->registers;
    if (!cfi_step(rule, &walker->view, &walker->callee, &walker->registers)) return WALK_BAD_STACK;
    return arrive(walker, rule->is_signal_frame);
}

// The frame pointer may hold anything, so what it leads to must look like a return address.
static bool guess_by_frame_pointer(Walker *walker) {
    Registers *caller = &walker->registers;
    *caller = walker->callee;
    if (!cpu_step_by_frame_pointer(caller, &walker->view, walker->is_interrupted)) return false;
    uintptr_t pc = caller->values[REGISTER_PC];
    return find_module(walker, pc - 1) != NO_MODULE || cpu_follows_call(&walker->view, pc);
}

// Hand-written assembly often has neither a table nor a frame.
static bool guess_leaf(Walker *walker) {
    Registers *caller = &walker->registers;
    *caller = walker->callee;
    if (!walker->is_interrupted || !cpu_step_from_leaf(caller, &walker->view)) return false;
    uintptr_t pc = caller->values[REGISTER_PC];
    return find_module(walker, pc - 1) != NO_MODULE && cpu_follows_call(&walker->view, pc);
}

// A call through a null or wild pointer stops before the callee's first instruction.
static bool guess_wild_call(Walker *walker) {
    Registers *caller = &walker->registers;
    return walker->is_interrupted && !view_block(&walker->view, caller->values[REGISTER_PC]) &&
           cpu_step_from_leaf(caller, &walker->view) &&
           cpu_follows_call(&walker->view, caller->values[REGISTER_PC]);
}

static WalkState step_by_guess(Walker *walker, WalkState failure) {
    if (cpu_step_from_signal(&walker->registers, &walker->view)) return arrive(walker, true);
    if (cpu_step_by_looking_ahead(&walker->registers, &walker->view, walker->is_interrupted))
        return arrive(walker, false);
    walker->callee = walker->registers;
    if (!guess_wild_call(walker) && !guess_by_frame_pointer(walker) && !guess_leaf(walker)) {
        walker->registers = walker->callee;
        return cpu_step_by_looking_back(&walker->registers, &walker->view) ? arrive(walker, false)
                                                                           : failure;
    }
    walker->is_interrupted = false;
    walker->is_guessed = true;
    walker->is_chained =
        walker->registers.values[REGISTER_FP] != walker->callee.values[REGISTER_FP];
    return WALK_GOING;
}

// A null frame pointer ends a chain of them. It is also all that marks the dynamic loader's entry
// code, which runs the constructors of libraries.
static bool is_root_without_rule(Walker *walker, const Module *module, uintptr_t pc) {
    bool is_in_entry_code = !walker->is_interrupted && module_has_entry_code_at(module, pc);
    return (!walker->registers.values[REGISTER_FP] && (walker->is_chained || is_in_entry_code)) ||
           cpu_exits_at(&walker->view, walker->registers.values[REGISTER_PC]);
}

// `makecontext` has a coroutine return to the start of a function, as no call would.
static bool is_root_of_coroutine(Walker *walker, const CachedRule *cached) {
    return cached->precedes_function && !walker->is_interrupted &&
           !cpu_follows_call(&walker->view, walker->registers.values[REGISTER_PC]);
}

OFF_THE_FAST_PATH static WalkState step_without_rule(Walker *walker, const CachedRule *cached) {
    if (!cached) return step_by_guess(walker, WALK_UNKNOWN_CODE);
    const Module *module = &walker->modules->entries[cached->module];
    if (module->is_permanent) view_pin(&walker->view, (Range){module->start, module->end});
    if (is_root_without_rule(walker, module, (uintptr_t)cached->pc) ||
        is_root_of_coroutine(walker, cached))
        return WALK_REACHED_ROOT;
    return step_by_guess(walker,
                         cached->kind == RULE_ABSENT ? WALK_NO_UNWIND_INFO : WALK_BAD_UNWIND_INFO);
}

static WalkState step(Walker *walker, const CachedRule *cached) {
    if (!cached || cached->kind >= RULE_ABSENT) return step_without_rule(walker, cached);
    // ARM's tables hold only at calls, and GCC's `.debug_frame` for it has gaps in epilogues.
    if (walker->is_interrupted && cached->kind == RULE_COMPACT &&
        cpu_step_by_looking_ahead(&walker->registers, &walker->view, true))
        return arrive(walker, false);
    if (cached->kind == RULE_COMPACT && !has_vague_stack_pointer(walker))
        return compact_rule_step(&cached->compact, &walker->view, &walker->registers)
                   ? arrive(walker, false)
                   : WALK_BAD_STACK;
    return cached->kind == RULE_OUTERMOST ? WALK_REACHED_ROOT : step_by_full_rule(walker, cached);
}

static bool is_at(const Walker *walker, uintptr_t sp, uintptr_t pc) {
    const uintptr_t *values = walker->registers.values;
    return values[REGISTER_SP] == sp && values[REGISTER_PC] == pc;
}

static void take_frame(Walker *walker, Frame *frame) {
    uintptr_t sp = walker->registers.values[REGISTER_SP];
    uintptr_t pc = walker->registers.values[REGISTER_PC];
    // A call can be a function's last instruction, so its return address may be in the next one.
    uintptr_t address = cpu_instruction_address(pc) - !walker->is_interrupted;
    const CachedRule *cached = find_rule(walker, address);
    *frame = cached ? (Frame){ORIGIN_NATIVE, cached->module, cached->offset, cached->function}
                    : (Frame){ORIGIN_GENERATED, NO_MODULE, 0, address};
    walker->state = step(walker, cached);

    // The landmark moves at each power of two, so a loop of any length comes back to it.
    walker->depth++;
    if (!(walker->depth & (walker->depth - 1))) walker->landmark.sp = sp, walker->landmark.pc = pc;
    if (walker->state == WALK_GOING &&
        (is_at(walker, sp, pc) || is_at(walker, walker->landmark.sp, walker->landmark.pc)))
        walker->state = WALK_BAD_STACK;
}

__attribute__((flatten)) size_t walker_take(Walker *walker, Frame *frames, size_t room) {
    size_t count = 0;
    while (count < room && walker->state == WALK_GOING) take_frame(walker, &frames[count++]);
    return count;
}

bool walker_next(Walker *walker, Frame *frame) {
    return walker_take(walker, frame, 1);
}

#endif
