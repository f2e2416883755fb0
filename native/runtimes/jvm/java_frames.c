#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/java_frames.h"

#include "writer/types.h"

enum {
    WORD = sizeof(uintptr_t),
    LARGEST_FRAME = 1 << 20,
    LARGEST_LIBRARY = 1 << 28,
    MOST_INLINED = 512
};

uintptr_t java_frames_word(JavaWalk *walk, uintptr_t base, ptrdiff_t slot) {
    uintptr_t word;
    return VIEW_READ(&walk->stack->walker.view, base + (uintptr_t)(slot * WORD), &word) ? word : 0;
}

Position java_frames_caller_at(JavaWalk *walk, uintptr_t slot) {
    return (Position){java_frames_word(walk, slot, 0), slot + WORD,
                      java_frames_word(walk, slot, SLOT_CALLER_FP - SLOT_RETURN_ADDRESS)};
}

Position java_frames_anchor(const Hotspot *vm, View *view, uintptr_t address) {
    Position anchor = {0};
    if (!VIEW_READ(view, address + vm->anchor.sp, &anchor.sp) || !anchor.sp ||
        !VIEW_READ(view, address + vm->anchor.pc, &anchor.pc) ||
        !VIEW_READ(view, address + vm->anchor.fp, &anchor.fp) ||
        (!anchor.pc && !VIEW_READ(view, anchor.sp - WORD, &anchor.pc)))
        return (Position){0};
    return anchor;
}

static bool add(JavaWalk *walk, unsigned type, uint64_t name, uintptr_t bytecode_index) {
    return stack_add(walk->stack,
                     (Frame){ORIGIN_JAVA, (uint16_t)type, (uint32_t)bytecode_index, name});
}

bool java_frames_add_mark(JavaWalk *walk, JavaMark mark) {
    return add(walk, JAVA_MARK, mark, 0);
}

bool java_frames_add_stub(JavaWalk *walk, const Blob *blob, uintptr_t pc) {
    const Routine *routines = walk->jvm->routines;
    for (size_t left = blob->kind == BLOB_ROUTINES ? walk->jvm->routine_count : 0; left--;)
        if (pc >= routines[left].start && pc < routines[left].end)
            return add(walk, FRAME_NATIVE, routines[left].name, 0);
    return add(walk, FRAME_NATIVE, blob->name, 0);
}

bool java_frames_add_compiled(JavaWalk *walk, const Blob *blob, uintptr_t pc) {
    Scope scope;
    walk->reader.is_held = walk->is_own_stack;
    if (!compiled_scope_at(&walk->reader, blob, pc, &scope)) return false;
    for (size_t left = MOST_INLINED; scope.caller; left--)
        if (!left || !add(walk, FRAME_INLINED, scope.method, scope.bytecode_index) ||
            !compiled_scope_caller(&walk->reader, blob, &scope))
            return false;
    bool is_optimized = compiled_is_optimized(&walk->jvm->vm, blob);
    return add(walk, is_optimized ? FRAME_JIT_COMPILED : FRAME_C1_COMPILED, scope.method,
               scope.bytecode_index);
}

static bool has_frame_pointer(Position position) {
    return position.fp % WORD == 0 && position.fp - position.sp < LARGEST_FRAME;
}

bool java_frames_add_interpreted(JavaWalk *walk, Position *position, uintptr_t bytecode) {
    uintptr_t fp = position->fp;
    if (!has_frame_pointer(*position)) return false;
    uintptr_t caller_sp = java_frames_word(walk, fp, SLOT_CALLER_SP);
    uintptr_t saved = java_frames_word(walk, fp, machine_bytecode_slot(&walk->jvm->vm));
    Method method;
    // The first frame may be a wrong guess, and what it holds may point anywhere.
    walk->reader.is_held = walk->is_own_stack && walk->steps;
    if (caller_sp - fp >= LARGEST_FRAME ||
        !methods_identify(&walk->reader, java_frames_word(walk, fp, SLOT_METHOD), saved, &method))
        return false;
    uintptr_t index = bytecode - method.code;
    if (index >= method.code_size) index = saved - method.code;
    if (!add(walk, FRAME_INTERPRETED, method.id, index < method.code_size ? index : 0))
        return false;
    *position = java_frames_caller_at(walk, fp + (uintptr_t)SLOT_RETURN_ADDRESS * WORD);
    position->sp = caller_sp;
    return true;
}

bool java_frames_add_entered(JavaWalk *walk, uintptr_t address) {
    Method method;
    walk->reader.is_held = false;
    return methods_identify(&walk->reader, address, 0, &method) &&
           add(walk, FRAME_INTERPRETED, method.id, 0);
}

bool java_frames_follows_call(const JavaWalk *walk, uintptr_t pc) {
    return code_cache_contains(&walk->jvm->vm, pc - WORD, WORD) && machine_follows_call(pc);
}

static bool step_by_size(JavaWalk *walk, const Blob *blob, Position *position) {
    if (blob->frame_size)
        *position = java_frames_caller_at(walk, position->sp + blob->frame_size - WORD);
    else if (has_frame_pointer(*position))
        *position =
            java_frames_caller_at(walk, position->fp + (uintptr_t)SLOT_RETURN_ADDRESS * WORD);
    else
        return false;
    return true;
}

static bool step_compiled(JavaWalk *walk, const Blob *blob, Position *position) {
    const Hotspot *vm = &walk->jvm->vm;
    uintptr_t pc = position->pc;
    ptrdiff_t offset = compiled_original_pc_offset(vm, blob, pc);
    if (offset >= 0) pc = java_frames_word(walk, position->sp + (uintptr_t)offset, 0);
    // Only a wrapper of a native method gives a pc of its own choosing, and it comes first.
    return blob->frame_size && pc > blob->start && pc <= blob->end &&
           (!walk->steps || java_frames_follows_call(walk, pc)) &&
           java_frames_add_compiled(walk, blob, pc) && step_by_size(walk, blob, position);
}

// The native code that called Java has kept where the run before this one ended.
static bool leave_call_stub(JavaWalk *walk, Position position) {
    const Hotspot *vm = &walk->jvm->vm;
    uintptr_t wrapper = java_frames_word(walk, position.fp, SLOT_CALL_WRAPPER);
    if (!has_frame_pointer(position) || wrapper - position.fp >= BLOCK_SIZE) return false;
    walk->next_anchor =
        java_frames_anchor(vm, &walk->stack->walker.view, wrapper + vm->anchor.in_call_wrapper);
    walk->is_outermost = !walk->next_anchor.sp;
    walk->native_caller =
        java_frames_caller_at(walk, position.fp + (uintptr_t)SLOT_RETURN_ADDRESS * WORD);
    return (walk->is_outermost || walk->next_anchor.sp > wrapper) &&
           walk->native_caller.pc - vm->image < LARGEST_LIBRARY;
}

static bool leave_upcall(JavaWalk *walk, Position position) {
    walk->next_anchor = (Position){0};
    walk->is_outermost = false;
    walk->native_caller =
        java_frames_caller_at(walk, position.fp + (uintptr_t)SLOT_RETURN_ADDRESS * WORD);
    return has_frame_pointer(position);
}

// A virtual thread that resumes gets only its latest frames back on the stack, and they return to
// a barrier that fetches more from the heap. Just beyond it is the carrier's `Continuation.run`.
static bool skip_frozen_frames(JavaWalk *walk, Position *position) {
    enum { MOST_WORDS = 320 };
    Stack *stack = walk->stack;
    walk->is_own_stack = false; // as far as these guesses can be trusted
    for (ptrdiff_t slot = 0; slot < MOST_WORDS; slot++) {
        Position caller = java_frames_caller_at(walk, position->sp + (uintptr_t)slot * WORD);
        Blob blob;
        if (!code_cache_find(&walk->reader, caller.pc, &blob)) continue;
        uint32_t count = stack->count;
        Position beyond = caller;
        bool is_frame = blob.kind == BLOB_METHOD ? step_compiled(walk, &blob, &beyond)
                        : blob.kind == BLOB_INTERPRETER
                            ? java_frames_add_interpreted(walk, &beyond, 0)
                            : false;
        FrameName name = {.class_name = ""};
        if (is_frame)
            methods_describe(&walk->jvm->methods, (NameId)stack->frames[count].function, &name);
        stack->count = count;
        if (strcmp(name.class_name, "jdk/internal/vm/Continuation") != 0 ||
            strcmp(name.name, "run") != 0)
            continue;
        *position = caller;
        return java_frames_add_mark(walk, MARK_FROZEN_FRAMES);
    }
    return false;
}

static bool step(JavaWalk *walk, const Blob *blob, Position *position) {
    if (blob->kind == BLOB_METHOD) return step_compiled(walk, blob, position);
    if (blob->kind == BLOB_INTERPRETER) return java_frames_add_interpreted(walk, position, 0);
    if (blob->kind == BLOB_ROUTINES && !java_frames_follows_call(walk, position->pc) &&
        skip_frozen_frames(walk, position))
        return true;
    return java_frames_add_stub(walk, blob, position->pc) && step_by_size(walk, blob, position);
}

RunEnd java_frames_add(JavaWalk *walk, Position position) {
    uintptr_t call_stub = FIELD(uintptr_t, walk->jvm->vm.address_of.call_stub_return, 0);
    Stack *stack = walk->stack;
    for (walk->steps = 0;; walk->steps++) {
        if (position.pc == call_stub)
            return leave_call_stub(walk, position) ? RUN_COMPLETE : RUN_BROKEN;
        Blob blob;
        if (!code_cache_find(&walk->reader, position.pc, &blob)) return RUN_BROKEN;
        if (blob.kind == BLOB_UPCALL)
            return leave_upcall(walk, position) ? RUN_COMPLETE : RUN_BROKEN;
        uintptr_t sp = position.sp;
        if (!step(walk, &blob, &position))
            return stack->count == stack->capacity ? RUN_TOO_DEEP : RUN_BROKEN;
        if (position.sp <= sp) return RUN_BROKEN;
    }
}

#endif
