#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/walker.h"

void walker_start(Walker *walker, const Target *target) {
    view_reset(&walker->view, &target->memory);
    walker->modules = target->modules;
    walker->state = WALK_GOING;
    walker->is_interrupted = true;
    walker->is_guessed = false;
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
    cached->frame = (Frame){index, offset, offset};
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
    walker->is_guessed = false;
    // Coroutine libraries end their stacks with a null return address.
    return is[REGISTER_PC] || rule->is_signal_frame ? WALK_GOING : WALK_REACHED_ROOT;
}

// The frame pointer may hold anything, so what it leads to must look like a return address.
static WalkState step_by_frame_pointer(Walker *walker, WalkState failure) {
    Registers *registers = &walker->registers;
    if (walker->is_guessed && !registers->values[REGISTER_FP]) return WALK_REACHED_ROOT;
    uintptr_t previous_fp = registers->values[REGISTER_FP];
    if (!cpu_step_by_frame_pointer(registers, &walker->view, walker->is_interrupted))
        return failure;
    uintptr_t pc = registers->values[REGISTER_PC];
    if (find_module(walker, pc - 1) == NO_MODULE && !cpu_follows_call(&walker->view, pc))
        return failure;
    walker->is_interrupted = false;
    walker->is_guessed = registers->values[REGISTER_FP] != previous_fp;
    return WALK_GOING;
}

bool walker_next(Walker *walker, Frame *frame) {
    if (walker->state != WALK_GOING) return false;
    // A call can be a function's last instruction, so its return address may be in the next one.
    uintptr_t pc = walker->registers.values[REGISTER_PC] - !walker->is_interrupted;
    uint32_t module = find_module(walker, pc);
    if (module == NO_MODULE) {
        *frame = (Frame){.module = NO_MODULE};
        walker->is_guessed = false; // only a module's code is trusted to be a root
        walker->state = step_by_frame_pointer(walker, WALK_UNKNOWN_CODE);
        return true;
    }
    const CachedRule *cached = find_rule(walker, module, pc);
    *frame = cached->frame;
    if (cached->status == RULE_FOUND)
        walker->state = step_by_rule(walker, &cached->rule);
    else
        walker->state = step_by_frame_pointer(
            walker, cached->status == RULE_ABSENT ? WALK_NO_UNWIND_INFO : WALK_BAD_UNWIND_INFO);
    return true;
}

#endif
