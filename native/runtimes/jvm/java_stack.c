#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/java_stack.h"

#include "runtimes/jvm/leaf.h"
#include "sampler/kernel.h"
#include "writer/types.h"

_Static_assert(sizeof(JavaWalk) <= STACK_SCRATCH_SIZE, "a walk lives in the stack's scratch space");

static void set_registers(Registers *registers, Position position) {
    registers->known = 0;
    register_set(registers, REGISTER_PC, position.pc);
    register_set(registers, REGISTER_SP, position.sp);
    register_set(registers, REGISTER_FP, position.fp);
}

static bool is_in_java(const JavaWalk *walk) {
    const Walker *walker = &walk->stack->walker;
    return walker->state == WALK_GOING &&
           code_cache_contains(&walk->jvm->vm, walker->registers.values[REGISTER_PC], 1);
}

// Stops at generated code, which the walker could only guess about.
static void add_native_run(JavaWalk *walk) {
    Stack *stack = walk->stack;
    for (Frame frame; !is_in_java(walk) && walker_next(&stack->walker, &frame);) {
        Module *module =
            frame.module == NO_MODULE ? NULL : &stack->target->modules->entries[frame.module];
        // It is kept loaded, so the walker need not copy its tables.
        if (module && module->start == walk->jvm->vm.image && !module->is_permanent)
            module->is_permanent = true;
        if (!stack->steps_left--) stack->walker.state = WALK_TOO_DEEP;
        if (!module || module->start != stack->hidden_module) stack_add(stack, frame);
    }
}

static RunEnd add_from_anchor(JavaWalk *walk, Position anchor) {
    const Walker *walker = &walk->stack->walker;
    if (!anchor.fp && is_in_java(walk)) anchor.fp = walker->registers.values[REGISTER_FP];
    RunEnd end = java_frames_add(walk, anchor);
    if (end == RUN_BROKEN) java_frames_add_mark(walk, MARK_BAD_FRAME);
    return end;
}

// An anchor is the JVM's own word, but it is set a few instructions before it is true.
static RunEnd add_java_run(JavaWalk *walk, Position anchor) {
    Stack *stack = walk->stack;
    if (!is_in_java(walk)) return add_from_anchor(walk, anchor);
    if (!anchor.sp) return leaf_add_run(walk, anchor);
    uint32_t count = stack->count;
    bool is_interrupted = stack->walker.is_interrupted;
    RunEnd end = is_interrupted ? leaf_add_run(walk, anchor) : add_from_anchor(walk, anchor);
    if (end != RUN_BROKEN) return end;
    stack->count = count;
    return is_interrupted ? add_from_anchor(walk, anchor) : leaf_add_run(walk, anchor);
}

static bool is_plumbing(const Stack *stack, const Frame *frame) {
    static const char *const libraries[] = {"/libjvm.so", "/libjli.so", "/libc.so",
                                            "/libpthread.so"};
    if (frame->origin != ORIGIN_NATIVE || frame->module == NO_MODULE) return false;
    for (size_t index = 0; index < LENGTH(libraries); index++)
        if (strstr(stack->target->modules->entries[frame->module].path, libraries[index]))
            return true;
    return false;
}

// A stack begins with its first Java method, unless the program's own native code called that.
static WalkState add_root(JavaWalk *walk) {
    Stack *stack = walk->stack;
    Memo *memo = &walk->jvm->methods.memo;
    uint64_t key = memo_key(MEMO_ROOT, walk->native_caller.sp, (uint64_t)stack->thread.tid);
    if (memo_get(memo, key, &(MemoValue){0})) return WALK_REACHED_ROOT;
    uint32_t count = stack->count;
    WalkState end = stack_add_native(stack);
    for (uint32_t index = count; index < stack->count; index++)
        if (!is_plumbing(stack, &stack->frames[index])) return end;
    stack->count = count;
    if (end == WALK_REACHED_ROOT) memo_put(memo, key, (MemoValue){1, 0});
    return WALK_REACHED_ROOT;
}

// While the JVM replaces a compiled frame with interpreted ones, those hold nothing yet.
static bool is_deoptimizing(JavaWalk *walk, uintptr_t thread) {
    return thread && java_frames_word(walk, thread + walk->jvm->vm.thread.deoptimized_frames, 0);
}

// The JVM's code runs only on whole stacks, whose guard pages are beyond the stack pointer.
static void spare_probes(JavaWalk *walk) {
    Walker *walker = &walk->stack->walker;
    const uintptr_t *registers = walker->registers.values;
    if (is_in_java(walk) || range_has(walk->jvm->vm.text, registers[REGISTER_PC]))
        view_trust_stack(&walker->view, registers[REGISTER_SP]);
}

static WalkState walk_thread(Runtime *runtime, Stack *stack) {
    Jvm *jvm = (Jvm *)runtime;
    JavaWalk *walk = (JavaWalk *)stack->scratch;
    Walker *walker = &stack->walker;
    walk->jvm = jvm;
    walk->stack = stack;
    walk->is_own_stack = stack->thread.context || stack->thread.tid == current_tid();
    methods_begin_reading(&walk->reader, &jvm->methods);
    view_trust(&walker->view, jvm->vm.unwind_tables);
    if (stack->thread.is_in_handler) spare_probes(walk);

    uintptr_t thread = java_threads_sample(&jvm->threads, stack->thread.tid, &stack->thread_handle);
    if (thread && walk->is_own_stack) view_pin(&walker->view, (Range){thread, thread + BLOCK_SIZE});
    Position anchor = {0};
    if (thread)
        anchor = java_frames_anchor(&jvm->vm, &walker->view, thread + jvm->vm.thread.anchor);
    for (bool is_unsettled = is_deoptimizing(walk, thread);;) {
        add_native_run(walk);
        if (walker->state == WALK_TOO_DEEP || (!anchor.sp && !is_in_java(walk)))
            return walker->state;
        if (is_unsettled)
            return java_frames_add_mark(walk, MARK_DEOPTIMIZING) ? WALK_DEOPTIMIZING
                                                                 : WALK_TOO_DEEP;
        RunEnd end = add_java_run(walk, anchor);
        if (end != RUN_COMPLETE) return end == RUN_BROKEN ? WALK_BAD_JAVA_FRAME : WALK_TOO_DEEP;
        set_registers(&walker->registers, walk->native_caller);
        walker->state = WALK_GOING;
        walker->is_interrupted = walker->is_chained = false;
        if (walk->is_outermost) return add_root(walk);
        anchor = walk->next_anchor;
    }
}

void java_stack_find_top(const Jvm *jvm, uintptr_t thread, Registers *registers) {
    const Hotspot *vm = &jvm->vm;
    uintptr_t anchor = thread + vm->thread.anchor;
    Position top = {FIELD(uintptr_t, anchor, vm->anchor.pc),
                    FIELD(uintptr_t, anchor, vm->anchor.sp),
                    FIELD(uintptr_t, anchor, vm->anchor.fp)};
    if (top.sp && !top.pc) top.pc = ((const uintptr_t *)top.sp)[-1];
    set_registers(registers, top);
}

static void name_frame(Namer *namer, const Frame *frame, FrameName *name) {
    static const char *const marks[] = {
        [MARK_DEOPTIMIZING] = "[deoptimizing]",     [MARK_FROZEN_FRAMES] = "[frozen frames]",
        [MARK_UNKNOWN_CALLER] = "[unknown caller]", [MARK_UNKNOWN_CODE] = "[unknown JVM code]",
        [MARK_BAD_FRAME] = "[bad Java frame]",
    };
    if (frame->module == JAVA_MARK) {
        name->name = marks[frame->function];
        return;
    }
    name->type = frame->module;
    name->bytecode_index = frame->offset;
    methods_describe(&((Jvm *)namer)->methods, (NameId)frame->function, name);
}

static void name_thread(Namer *namer, int tid, uint64_t handle, ThreadName *name) {
    Jvm *jvm = (Jvm *)namer;
    if (!java_threads_recall(&jvm->threads, tid, handle, &jvm->named_thread)) return;
    name->os_name = name->java_name = jvm->named_thread.name;
    name->java_id = jvm->named_thread.id;
}

void java_stack_prepare(Jvm *jvm) {
    jvm->runtime = (Runtime){.namer = {.name_frame = name_frame, .name_thread = name_thread},
                             .name = "jvm",
                             .origin = ORIGIN_JAVA,
                             .walk = walk_thread};
    jvm->methods.vm = &jvm->vm;
    pthread_mutex_init(&jvm->threads.lock, NULL);
}

#endif
