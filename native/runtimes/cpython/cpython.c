#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/cpython.h"

#include "runtimes/cpython/calls.h"
#include "runtimes/cpython/folding.h"
#include "runtimes/cpython/locals.h"
#include "runtimes/cpython/thread_states.h"
#include "runtimes/cpython/trampolines.h"
#include "sampler/pages.h"
#include "writer/types.h"

// Made when the first interpreter is found, so that other programs do not pay for it.
typedef struct {
    Memo memo;
    Texts texts;
    char name[TEXT_SIZE]; // the writer's
} Tables;

typedef struct {
    Runtime runtime;
    Tables *_Atomic tables;
    const Build *_Atomic latest, *_Atomic unknown;
    atomic_uchar roles[MOST_MODULES];
    Build *_Atomic builds[MOST_MODULES];
    uintptr_t *noted_frames;
    bool has_reported;
} CPython;

typedef struct {
    Build candidate;
    Reader reader;
    States states;
    Calls calls;
    Foresight foresight;
    Call entries[];
} Scratch;

enum { MOST_CALLS = (STACK_SCRATCH_SIZE - sizeof(Scratch)) / sizeof(Call) };

static Scratch *scratch_of(Stack *stack) {
    return (Scratch *)stack->scratch;
}

static bool create_tables(CPython *python) {
    Tables *none = NULL, *tables = python->tables ? NULL : pages_allocate(sizeof *tables);
    if (tables && !atomic_compare_exchange_strong(&python->tables, &none, tables))
        pages_free(tables, sizeof *tables);
    return python->tables;
}

// Several threads may get here at once, and then the first one's copy stays.
static const Build *keep_build(CPython *python, size_t module, const Build *found) {
    Build *none = NULL, *build = pages_allocate(sizeof *build);
    if (!build) return NULL;
    *build = *found;
    if (!atomic_compare_exchange_strong(&python->builds[module], &none, build))
        pages_free(build, sizeof *build);
    return python->builds[module];
}

static ModuleRole inspect(CPython *python, Stack *stack, size_t index) {
    const Modules *modules = stack->target->modules;
    if (is_system_module(&modules->entries[index])) return MODULE_SYSTEM;
    Build *found = &scratch_of(stack)->candidate;
    BuildStatus status =
        build_identify(found, &stack->walker.view, modules, &modules->entries[index]);
    if (status == BUILD_ABSENT) return MODULE_OTHER;
    const Build *build = keep_build(python, index, found);
    if (status == BUILD_UNKNOWN) {
        python->unknown = build;
        return MODULE_OTHER;
    }
    if (!build || !create_tables(python)) return MODULE_UNSEEN;
    python->latest = build;
    python->runtime.name = "cpython";
    return MODULE_INTERPRETER;
}

// The interpreter that the frame is in, or null.
static const Build *build_at(CPython *python, Stack *stack, const Frame *frame) {
    if (frame->origin != ORIGIN_NATIVE || frame->module == NO_MODULE) return NULL;
    atomic_uchar *role = &python->roles[frame->module];
    if (*role == MODULE_UNSEEN) *role = (unsigned char)inspect(python, stack, frame->module);
    return *role == MODULE_INTERPRETER ? python->builds[frame->module] : NULL;
}

// A native frame that has been walked and not yet added, and the part of the C stack that it takes.
typedef struct {
    bool exists;
    Frame frame;
    uintptr_t start, end;
} NativeFrame;

static void step(Stack *stack, NativeFrame *native) {
    native->start = stack->walker.registers.values[REGISTER_SP];
    native->exists = stack_next_native(stack, &native->frame);
    if (native->exists && native->frame.origin == ORIGIN_GENERATED)
        correct_step_from_trampoline(&stack->walker, &native->frame);
    native->end = stack->walker.registers.values[REGISTER_SP];
}

static void read_calls(CPython *python, Stack *stack, const Build *build, uintptr_t leaf_end) {
    Scratch *scratch = scratch_of(stack);
    Reader *reader = &scratch->reader;
    reader->build = build;
    reader->layout = &build->layout;
    reader->view = &stack->walker.view;
    reader->memo = &python->tables->memo;
    reader->texts = &python->tables->texts;
    reader->foresight = &scratch->foresight;
    foresight_begin(reader->foresight, reader->view->memory, stack->thread.tid);

    Calls *calls = &scratch->calls;
    calls->entries = scratch->entries;
    calls->frames = python->noted_frames;
    calls->capacity = stack->capacity < MOST_CALLS ? stack->capacity : MOST_CALLS;
    calls->count = calls->opcode_address = 0;
    calls->status = CALLS_WHOLE;
    find_states(reader, &stack->thread, &scratch->states);
    for (size_t index = 0; index < scratch->states.count; index++)
        calls_read(calls, reader, scratch->states.entries[index], leaf_end);
    if (calls->status == CALLS_BROKEN) calls->count = 0;
    if (scratch->states.count)
        stack->thread_handle =
            find_thread_name(reader, stack->thread.tid, &scratch->states, !stack->thread.context);
}

static bool add_call(Stack *stack, const Call *call) {
    Frame frame = {.origin = ORIGIN_PYTHON, .offset = call->place.line};
    frame.function = call->place.function;
    return !frame.function || stack_add(stack, frame);
}

// Calls that no native frame claims take the place of the evaluator that should have.
static WalkState merge(CPython *python, Stack *stack, NativeFrame *native) {
    const Calls *calls = &scratch_of(stack)->calls;
    const Call *call = calls->entries, *end = call + calls->count;
    uint32_t unclaimed_at = UINT32_MAX;
    for (bool is_evaluator = false; native->exists; step(stack, native)) {
        const Build *build = build_at(python, stack, &native->frame);
        // What calls the evaluator under `-X perf` only repeats the Python frame.
        bool is_trampoline = is_evaluator && native->frame.origin == ORIGIN_GENERATED;
        is_evaluator = build && native->frame.function == build->evaluator;
        if (is_evaluator && unclaimed_at == UINT32_MAX) unclaimed_at = stack->count;
        // Other code seems to hold an anchor if a guess has skipped the evaluator that called it.
        if (!build && !is_trampoline && !stack_add(stack, native->frame)) return WALK_TOO_DEEP;
        for (; call < end && call->anchor >= native->start && call->anchor < native->end; call++) {
            if (!add_call(stack, call)) return WALK_TOO_DEEP;
            unclaimed_at = UINT32_MAX;
            is_evaluator = build; // or a part that the compiler has split off
        }
        if (build && !stack_add(stack, native->frame)) return WALK_TOO_DEEP;
    }
    WalkState state = stack->walker.state;
    if (state == WALK_REACHED_ROOT && (call < end || calls->status == CALLS_BROKEN))
        state = WALK_INTERPRETER_BUSY;
    if (call < end && unclaimed_at < stack->count) stack->count = unclaimed_at;
    while (call < end && add_call(stack, call)) call++;
    return calls->status == CALLS_TOO_DEEP ? WALK_TOO_DEEP : state;
}

static bool has_python_frame(const Frame *frames, size_t count) {
    for (size_t index = 0; index < count; index++)
        if (frames[index].origin == ORIGIN_PYTHON) return true;
    return false;
}

static void fold(const CPython *python, Stack *stack, size_t start, size_t end) {
    Scratch *scratch = scratch_of(stack);
    if (!has_python_frame(stack->frames + start, stack->count - start)) return;
    size_t kept = count_builtin_frames(stack->frames + start, end - start, python->roles);
    if (kept && calls_end_in_builtin(&scratch->calls, &scratch->reader)) start += kept;
    fold_frames(stack->frames + start, end - start, python->roles);
}

static WalkState walk(Runtime *runtime, Stack *stack) {
    CPython *python = (CPython *)runtime;
    size_t first = stack->count;
    NativeFrame native;
    step(stack, &native);
    uintptr_t leaf_end = native.end;
    const Build *build = NULL;
    for (; native.exists && !(build = build_at(python, stack, &native.frame)); step(stack, &native))
        if (!stack_add(stack, native.frame)) return WALK_TOO_DEEP;
    // A library is not unloaded under a thread that is in it.
    if (build && stack->thread.context) view_pin(&stack->walker.view, build->runtime);
    // A walk that failed may have been on its way to the interpreter.
    if (!build && stack->walker.state != WALK_REACHED_ROOT) build = python->latest;
    if (!build) return stack->walker.state;

    read_calls(python, stack, build, leaf_end);
    WalkState state = merge(python, stack, &native);
    fold(python, stack, first, stack->count - (state == WALK_REACHED_ROOT));
    return state;
}

static void name_frame(Namer *namer, const Frame *frame, FrameName *name) {
    Tables *tables = ((CPython *)namer)->tables;
    if (!frame->function) name->name = "[GIL]";
    if (!texts_get(&tables->texts, (TextId)frame->function, tables->name)) return;
    *name = (FrameName){.class_name = tables->name,
                        .descriptor = PYTHON_DESCRIPTOR,
                        .language = "python",
                        .line = frame->offset,
                        .type = FRAME_INTERPRETED};
    name->name = strchr(name->class_name, 0) + 1;
    name->source_file = strchr(name->name, 0) + 1;
}

static void name_thread(Namer *namer, int tid, uint64_t handle, ThreadName *name) {
    Tables *tables = ((CPython *)namer)->tables;
    TextId text = handle ? (TextId)handle : latest_thread_name(&tables->memo, tid);
    if (texts_get(&tables->texts, text, tables->name)) name->os_name = tables->name;
}

Runtime *cpython_create(void) {
    CPython *python = pages_allocate(sizeof *python);
    if (!python) return NULL;
    python->runtime.namer =
        (Namer){.name_frame = name_frame, .name_thread = name_thread, .is_folded = is_folded};
    python->runtime.origin = ORIGIN_PYTHON;
    python->runtime.walk = walk;
    return &python->runtime;
}

void cpython_destroy(Runtime *runtime) {
    CPython *python = (CPython *)runtime;
    if (!python) return;
    for (size_t index = 0; index < MOST_MODULES; index++)
        pages_free(python->builds[index], sizeof(Build));
    pages_free(python->tables, sizeof(Tables));
    pages_free(python, sizeof *python);
}

void cpython_note_frames(Runtime *runtime, uintptr_t *frames) {
    ((CPython *)runtime)->noted_frames = frames;
}

void cpython_each_frame(Stack *stack, void (*tell)(void *context, const Variables *variables),
                        void *context) {
    if (!has_python_frame(stack->frames, stack->count)) return;
    Scratch *scratch = scratch_of(stack);
    for (size_t index = 0; index < scratch->calls.count; index++) {
        if (!scratch->calls.entries[index].place.function) continue;
        Variables variables;
        variables_clear(&variables);
        read_locals(&scratch->reader, scratch->calls.frames[index], &variables);
        tell(context, &variables);
    }
}

void cpython_report(Runtime *runtime, void (*warn)(const char *format, ...)) {
    CPython *python = (CPython *)runtime;
    const Build *build = python ? python->unknown : NULL;
    if (!build || python->has_reported) return;
    python->has_reported = true;
    warn("Python %d.%d%s is not supported, so its stacks have only native frames; use CPython "
         "3.10 to 3.15",
         build->major, build->minor, build->variant);
}

#endif
