#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/leaf.h"

enum { WORD = sizeof(uintptr_t), NEARBY = 4096, SEARCHED_WORDS = 384 };

// No wrong guess leads through this many frames, so trouble beyond them is not the guess's.
enum { CONVINCING_STEPS = 4 };

typedef struct {
    JavaWalk *walk;
    Position at, anchor;
    Transit transit;
    bool is_interrupted;
    RunEnd end;
    const Blob *compiled; // if it is in a compiled method
} Leaf;

static bool has_code_around(const Leaf *leaf, uintptr_t pc) {
    return code_cache_contains(&leaf->walk->jvm->vm, pc - MACHINE_CODE_MARGIN,
                               (size_t)2 * MACHINE_CODE_MARGIN);
}

// A frame may hold a return address that is left from an earlier call to some other method.
static bool calls_another_method(const Leaf *leaf, const Blob *caller, uintptr_t pc) {
    const Hotspot *vm = &leaf->walk->jvm->vm;
    Blob callee;
    return leaf->compiled &&
           code_cache_find(&leaf->walk->reader, machine_call_target(pc), &callee) &&
           callee.kind == BLOB_METHOD && callee.frame_size && callee.start != caller->start &&
           compiled_method(vm, &callee) != compiled_method(vm, leaf->compiled);
}

// Also moves the stack pointer past what a compiled caller has pushed for a stub.
static bool could_be_caller(const Leaf *leaf, Position *caller) {
    Blob blob;
    if (caller->sp < leaf->at.sp || !code_cache_find(&leaf->walk->reader, caller->pc, &blob))
        return false;
    // The interpreter makes up its return addresses, and so does a virtual thread.
    if (blob.kind == BLOB_INTERPRETER || blob.kind == BLOB_ROUTINES) return true;
    if (blob.kind == BLOB_METHOD &&
        compiled_original_pc_offset(&leaf->walk->jvm->vm, &blob, caller->pc) >= 0)
        return true;
    if (!java_frames_follows_call(leaf->walk, caller->pc)) return false;
    if (blob.kind != BLOB_METHOD) return true;
    if (has_code_around(leaf, caller->pc)) caller->sp += machine_pushed_for_call(caller->pc);
    return !calls_another_method(leaf, &blob, caller->pc);
}

// Returns whether that settles it. Otherwise the stack is as it was.
static bool try_caller(Leaf *leaf, Position caller) {
    JavaWalk *walk = leaf->walk;
    uint32_t count = walk->stack->count;
    if (!could_be_caller(leaf, &caller)) return false;
    leaf->end = java_frames_add(walk, caller);
    if (leaf->end != RUN_BROKEN) return true;
    if (walk->steps >= CONVINCING_STEPS) return java_frames_add_mark(walk, MARK_BAD_FRAME), true;
    walk->stack->count = count;
    walk->steps = 0;
    return false;
}

static bool try_saved_fp(Leaf *leaf, uintptr_t slot) {
    return try_caller(leaf, java_frames_caller_at(leaf->walk, slot));
}

static bool try_live_fp(Leaf *leaf, uintptr_t slot) {
    return try_caller(leaf,
                      (Position){java_frames_word(leaf->walk, slot, 0), slot + WORD, leaf->at.fp});
}

static bool is_nearby(const Leaf *leaf, uintptr_t address) {
    return address % WORD == 0 && address - leaf->at.sp < NEARBY;
}

static uintptr_t return_slot_by_fp(const Leaf *leaf) {
    return leaf->at.fp + (uintptr_t)SLOT_RETURN_ADDRESS * WORD;
}

static bool search(Leaf *leaf, uintptr_t from) {
    for (uintptr_t slot = from; slot < from + (uintptr_t)SEARCHED_WORDS * WORD; slot += WORD) {
        // If the frame pointer is below the slot, it has been saved and is not the caller's.
        if (leaf->at.fp > slot && try_live_fp(leaf, slot)) return true;
        if (try_saved_fp(leaf, slot) || (leaf->at.fp <= slot && try_live_fp(leaf, slot)))
            return true;
    }
    return false;
}

// Back from compiled code, the registers can still look as they did on the way there.
static bool has_just_returned_to(const Leaf *leaf, uintptr_t pc) {
    return leaf->at.pc - pc < MACHINE_CODE_MARGIN;
}

// On the way into the interpreter, the arguments grow under the return address.
static bool try_transit(Leaf *leaf) {
    Position caller = {java_frames_word(leaf->walk, leaf->at.sp, 0), leaf->transit.caller_sp,
                       leaf->at.fp};
    if (!is_nearby(leaf, caller.sp)) return false;
    if (!has_just_returned_to(leaf, caller.pc) && try_caller(leaf, caller)) return true;
    caller.pc = leaf->transit.return_address;
    return !has_just_returned_to(leaf, caller.pc) && try_caller(leaf, caller);
}

static bool from_compiled(Leaf *leaf, const Blob *blob) {
    JavaWalk *walk = leaf->walk;
    const Hotspot *vm = &walk->jvm->vm;
    uintptr_t pc = leaf->at.pc, sp = leaf->at.sp, built = sp + blob->frame_size - WORD;
    // A stub of the method's is on the way to a callee, and returns into the method itself.
    if (pc >= compiled_stubs(vm, blob) &&
        java_frames_word(walk, sp, 0) - blob->start < blob->end - blob->start &&
        try_live_fp(leaf, sp))
        return true;
    if (blob->frame_size) leaf->compiled = blob;
    if (!leaf->is_interrupted && has_code_around(leaf, pc)) built += machine_pushed_for_call(pc);
    FrameShape shape = SHAPE_BUILT;
    if (!blob->frame_size || compiled_is_checking_receiver(vm, blob, pc))
        shape = SHAPE_BARE;
    else if (leaf->is_interrupted && has_code_around(leaf, leaf->at.pc))
        shape = machine_compiled_shape(compiled_entry(vm, blob), pc);
    if (!java_frames_add_compiled(walk, blob, shape == SHAPE_BUILT ? pc : 0)) return false;
    switch (shape) {
    case SHAPE_BARE:
        return try_live_fp(leaf, sp) || try_transit(leaf) || search(leaf, sp);
    case SHAPE_FP_SAVED:
        return try_saved_fp(leaf, sp + WORD);
    case SHAPE_RESERVED:
        return try_live_fp(leaf, built);
    default:
        // Slow paths push more for a while, and a jump to a handler of exceptions pops all.
        return try_saved_fp(leaf, built) || (leaf->is_interrupted && try_live_fp(leaf, sp)) ||
               search(leaf, built);
    }
}

static bool try_with_entered_method(Leaf *leaf, bool (*guess)(Leaf *)) {
    uint32_t count = leaf->walk->stack->count;
    java_frames_add_entered(leaf->walk, leaf->transit.method);
    if (guess(leaf)) return true;
    leaf->walk->stack->count = count;
    return false;
}

static bool try_half_built_frame(Leaf *leaf) {
    Position caller = java_frames_caller_at(leaf->walk, return_slot_by_fp(leaf));
    caller.sp = leaf->at.fp > leaf->at.sp
                    ? java_frames_word(leaf->walk, leaf->at.fp, SLOT_CALLER_SP)
                    : leaf->transit.caller_sp;
    return try_caller(leaf, caller);
}

// The frame pointer is pushed, but not yet set.
static bool try_just_pushed_fp(Leaf *leaf) {
    Position caller = java_frames_caller_at(leaf->walk, leaf->at.sp + WORD);
    caller.sp = leaf->transit.caller_sp;
    return caller.fp == leaf->at.fp && is_nearby(leaf, caller.sp) && try_caller(leaf, caller);
}

static bool try_leaving(Leaf *leaf) {
    Position caller = {leaf->transit.leaving_pc, leaf->transit.leaving_sp, leaf->at.fp};
    if (has_code_around(leaf, leaf->at.pc) && machine_has_left_frame(leaf->at.pc))
        caller.pc = java_frames_word(leaf->walk, leaf->at.sp, 0);
    return is_nearby(leaf, caller.sp) && try_caller(leaf, caller);
}

static bool try_interpreted_frame(Leaf *leaf) {
    uint32_t count = leaf->walk->stack->count;
    Position caller = leaf->at;
    if (java_frames_add_interpreted(leaf->walk, &caller, leaf->transit.bytecode) &&
        try_caller(leaf, caller))
        return true;
    leaf->walk->stack->count = count;
    return false;
}

// Until a method has its frame, the frame pointer may still be that of one further up. That would
// check out, and skip the compiled frames in between, so it is tried last.
static bool from_interpreter(Leaf *leaf, const Blob *blob) {
    size_t fixed_part = (size_t)-machine_bytecode_slot(&leaf->walk->jvm->vm) * WORD;
    if (leaf->is_interrupted) {
        if (leaf->at.fp - leaf->at.sp < fixed_part &&
            try_with_entered_method(leaf, try_half_built_frame))
            return true;
        if (is_nearby(leaf, leaf->transit.caller_sp) &&
            (try_with_entered_method(leaf, try_just_pushed_fp) ||
             try_with_entered_method(leaf, try_transit)))
            return true;
        if (try_leaving(leaf)) return true;
    }
    if (try_interpreted_frame(leaf)) return true;
    return java_frames_add_stub(leaf->walk, blob, leaf->at.pc) && search(leaf, leaf->at.sp);
}

static bool try_call_stub(Leaf *leaf) {
    enum { BEFORE = 256, AFTER = 128 };
    uintptr_t call = FIELD(uintptr_t, leaf->walk->jvm->vm.address_of.call_stub_return, 0);
    return leaf->at.pc >= call - BEFORE && leaf->at.pc < call + AFTER &&
           try_caller(leaf, (Position){call, leaf->at.sp, leaf->at.fp});
}

// The JVM's own C++ calls a few stubs too, which are no part of any run of Java frames.
static bool try_native_caller(Leaf *leaf) {
    JavaWalk *walk = leaf->walk;
    Walker *walker = &walk->stack->walker;
    uintptr_t pc = java_frames_word(walk, leaf->at.sp, 0);
    if (!leaf->is_interrupted ||
        modules_find(walker->modules, &walker->view, &walker->search, pc) == NO_MODULE ||
        !cpu_follows_call(&walker->view, pc))
        return false;
    walk->native_caller = (Position){pc, leaf->at.sp + WORD, leaf->at.fp};
    walk->next_anchor = leaf->anchor;
    walk->is_outermost = false;
    leaf->end = RUN_COMPLETE;
    return true;
}

static bool from_stub(Leaf *leaf, const Blob *blob) {
    uintptr_t sp = leaf->at.sp;
    if (!java_frames_add_stub(leaf->walk, blob, leaf->at.pc)) return false;
    if (blob->kind == BLOB_ROUTINES && try_call_stub(leaf)) return true;
    if (blob->kind == BLOB_UPCALL && leaf->at.fp >= sp &&
        (leaf->end = java_frames_add(leaf->walk, leaf->at)) != RUN_BROKEN)
        return true;
    // An interpreted frame keeps a stack address where a stub's has none.
    bool has_own_frame =
        is_nearby(leaf, leaf->at.fp) &&
        (leaf->at.fp == sp ||
         java_frames_word(leaf->walk, leaf->at.fp, SLOT_CALLER_SP) - leaf->at.fp >= NEARBY);
    if (leaf->is_interrupted && leaf->at.fp != sp &&
        (try_live_fp(leaf, sp) || try_transit(leaf) || try_live_fp(leaf, sp + WORD)))
        return true;
    return (has_own_frame && try_saved_fp(leaf, return_slot_by_fp(leaf))) ||
           (blob->frame_size && try_saved_fp(leaf, sp + blob->frame_size - WORD)) ||
           try_native_caller(leaf) || search(leaf, sp);
}

RunEnd leaf_add_run(JavaWalk *walk, Position anchor) {
    Stack *stack = walk->stack;
    const Registers *registers = &stack->walker.registers;
    const uintptr_t *values = registers->values;
    uintptr_t fp = register_is_known(registers, REGISTER_FP) ? values[REGISTER_FP] : 0;
    Leaf leaf = {walk,
                 {values[REGISTER_PC], values[REGISTER_SP], fp},
                 anchor,
                 machine_transit(registers),
                 stack->walker.is_interrupted,
                 RUN_BROKEN,
                 NULL};
    walk->steps = 0;
    Blob blob;
    bool is_known = code_cache_find(&walk->reader, leaf.at.pc, &blob);
    if (is_known && (blob.kind == BLOB_METHOD        ? from_compiled(&leaf, &blob)
                     : blob.kind == BLOB_INTERPRETER ? from_interpreter(&leaf, &blob)
                                                     : from_stub(&leaf, &blob)))
        return leaf.end;
    return java_frames_add_mark(walk, is_known ? MARK_UNKNOWN_CALLER : MARK_UNKNOWN_CODE)
               ? RUN_BROKEN
               : RUN_TOO_DEEP;
}

#endif
