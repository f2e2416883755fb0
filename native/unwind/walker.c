#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/walker.h"

void walker_start(Walker *walker, const Target *target) {
    view_reset(&walker->view, &target->memory);
    walker->modules = target->modules;
    walker->state = WALK_GOING;
    walker->is_interrupted = true;
    walker->is_chained = false;
    walker->checked_count = 0;
}

static uint32_t find_module(Walker *walker, uintptr_t pc) {
    size_t room = LENGTH(walker->checked);
    for (size_t each = 0; each < walker->checked_count && each < room; each++)
        if (module_has_code_at(&walker->modules->entries[walker->checked[each]], pc))
            return walker->checked[each];
    uint32_t index = (uint32_t)modules_find(walker->modules, &walker->view, &walker->search, pc);
    if (index != NO_MODULE) walker->checked[walker->checked_count++ % room] = index;
    return index;
}

// No code is at offset zero, so an unused entry matches nothing.
static const CachedRule *find_rule(Walker *walker, uint32_t index, uintptr_t pc) {
    const Module *module = &walker->modules->entries[index];
    uint32_t offset = (uint32_t)(pc - module->start);
    CachedRule *cached = &walker->cache[scramble(pc) % LENGTH(walker->cache)];
    if (cached->frame.module == index && cached->frame.offset == offset) return cached;

    Fde *fde = &walker->machine.fde;
    cached->frame = (Frame){ORIGIN_NATIVE, (uint16_t)index, offset, offset};
    cached->status = RULE_ABSENT;
    if (eh_frame_find(&walker->view, module->eh_frame_header, pc, fde)) {
        cached->frame.function = (uint32_t)(fde->function_start - module->start);
        cached->status = cfi_rule(&walker->machine, pc, &cached->rule) ? RULE_FOUND : RULE_CORRUPT;
    }
    return cached;
}

static WalkState step_by_rule(Walker *walker, const Rule *rule) {
    if (rule_is_outermost(rule)) return WALK_REACHED_ROOT;
    walker->callee = walker->registers;
    if (!cfi_step(rule, &walker->view, &walker->callee, &walker->registers)) return WALK_BAD_STACK;
    const uintptr_t *was = walker->callee.values, *is = walker->registers.values;
    if (is[REGISTER_SP] == was[REGISTER_SP] && is[REGISTER_PC] == was[REGISTER_PC])
        return WALK_BAD_STACK;
    walker->is_interrupted = rule->is_signal_frame;
    walker->is_chained = false;
    // Coroutine libraries end their stacks with a null return address.
    return is[REGISTER_PC] || rule->is_signal_frame ? WALK_GOING : WALK_REACHED_ROOT;
}

// The frame pointer may hold anything, so what it leads to must look like a return address.
static bool guess_by_frame_pointer(Walker *walker) {
    Registers *caller = &walker->registers;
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

static WalkState step_by_guess(Walker *walker, WalkState failure) {
    walker->callee = walker->registers;
    if (!guess_by_frame_pointer(walker) && !guess_leaf(walker)) return failure;
    walker->is_interrupted = false;
    walker->is_chained =
        walker->registers.values[REGISTER_FP] != walker->callee.values[REGISTER_FP];
    return WALK_GOING;
}

// A null frame pointer ends a chain of them. It is also all that marks the dynamic loader's entry
// code, which runs the constructors of libraries.
static bool is_root_without_rule(const Walker *walker, const Module *module, uintptr_t pc) {
    enum { ENTRY_CODE_SIZE = 128 };
    bool is_in_entry_code = !walker->is_interrupted && pc - module->entry < ENTRY_CODE_SIZE;
    return !walker->registers.values[REGISTER_FP] && (walker->is_chained || is_in_entry_code);
}

bool walker_next(Walker *walker, Frame *frame) {
    if (walker->state != WALK_GOING) return false;
    // A call can be a function's last instruction, so its return address may be in the next one.
    uintptr_t pc = walker->registers.values[REGISTER_PC] - !walker->is_interrupted;
    uint32_t module = find_module(walker, pc);
    if (module == NO_MODULE) {
        *frame = (Frame){.module = NO_MODULE};
        walker->state = step_by_guess(walker, WALK_UNKNOWN_CODE);
        return true;
    }
    const CachedRule *cached = find_rule(walker, module, pc);
    *frame = cached->frame;
    if (cached->status == RULE_FOUND)
        walker->state = step_by_rule(walker, &cached->rule);
    else if (is_root_without_rule(walker, &walker->modules->entries[module], pc))
        walker->state = WALK_REACHED_ROOT;
    else
        walker->state = step_by_guess(walker, cached->status == RULE_ABSENT ? WALK_NO_UNWIND_INFO
                                                                            : WALK_BAD_UNWIND_INFO);
    return true;
}

#endif
