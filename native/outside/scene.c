#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/scene.h"

#include <stdlib.h>

#include "outside/files.h"
#include "outside/roots.h"
#include "runtimes/cpython/cpython.h"
#include "sampler/collector.h"
#include "sampler/kernel.h"
#include "sampler/shortfalls.h"
#include "unwind/file_tables.h"
#include "writer/types.h"

static bool read_target(const Memory *memory, uintptr_t address, void *out, size_t size) {
    Scene *scene = (Scene *)memory->handle;
    int fd = scene->process.memory_fd;
    if (scene->copy && copy_read(scene->copy, address, out, size)) return true;
    return scene->is_walking ? block_cache_read(&scene->cache, fd, address, out, size)
                             : (size_t)read_at(fd, out, size, address) == size;
}

static bool read_vdso(const Memory *memory, uintptr_t offset, void *out, size_t size) {
    const Scene *scene = (const Scene *)memory->handle;
    return read_target(memory, scene->process.image.vdso_start + offset, out, size);
}

static void start_recording(Scene *scene, const Options *options) {
    const Process *process = &scene->process;
    Recording *recording = &scene->recording;
    recording->subject = (Subject){.pid = process->pid,
                                   .parent_pid = process->parent_pid,
                                   .settings = &scene->settings,
                                   .depth = options->depth,
                                   .chunk_size = options->chunk_size,
                                   .modules = &scene->modules,
                                   .warn = add_warning};
    memcpy(recording->subject.process_name, process->name, TASK_NAME_SIZE);
    recording->libraries.proc_folder = process->folder;
    recording->libraries.vdso_start = process->image.vdso_start;
    recording->libraries.vdso = (Memory){read_vdso, (uintptr_t)scene};
    recording->libraries.load_elsewhere = files_load_library;
    recording_start(recording);
    recording->libraries.generated.pid = process->own_pid;
    recording->libraries.generated.open_elsewhere = root_open_entry;
}

// Samples are written at once, while the target's files can still be reached, so no ring fills.
static void do_nothing(void) {}

static void free_memory(Scene *scene) {
    cpython_destroy(scene->python);
    free(scene->trace);
    free(scene);
}

Scene *scene_open(pid_t pid, uint64_t start_ticks, const char *name, const Options *options) {
    Scene *scene = calloc(1, sizeof *scene);
    if (!scene) return NULL;
    scene->target = (Target){{read_target, (uintptr_t)scene}, &scene->modules};
    scene->python = cpython_create();
    scene->trace = malloc(sizeof(Trace) + (size_t)options->depth * sizeof(Frame));
    if (!scene->python || !scene->trace ||
        !collector_open(&scene->target, (size_t)options->depth, 0, do_nothing)) {
        free_memory(scene);
        return NULL;
    }
    collector_use_runtime(scene->python);
    shortfalls_reset();

    Process *process = &scene->process;
    scene->error = process_open(process, pid, start_ticks);
    if (!*process->name) snprintf(process->name, sizeof process->name, "%s", name);
    process_find_headers(process, &scene->modules.program_headers,
                         &scene->modules.program_header_count);
    scene->modules.vdso_start = process->image.vdso_start;
    if (!scene->error) files_survey(process->folder, &scene->target);
    start_recording(scene, options);
    return scene;
}

void scene_close(Scene *scene) {
    collector_close();
    file_tables_free(&scene->modules);
    recording_free(&scene->recording);
    process_close(&scene->process);
    free_memory(scene);
}

static bool begin(Scene *scene, Capture *capture, const Task *task, const Registers *registers) {
    if (!capture_begin(capture, &(Sample){.tid = task->tid})) return false;
    capture->stack->walker.registers = *registers;
    scene->is_walking = true;
    scene->cache.count = 0;
    return true;
}

static WalkState walk(const Capture *capture, const Task *task) {
    return capture_walk(capture, &(WalkedThread){.tid = task->own_tid});
}

static Trace *finish(Scene *scene, const Capture *capture, WalkState end) {
    Trace *trace = scene->trace;
    *trace = (Trace){*capture->sample, end, false};
    memcpy(trace->frames, capture->stack->frames, trace->sample.frame_count * sizeof(Frame));
    if (scene->after_walk) scene->after_walk(scene->context, capture->stack);
    capture_abandon(capture);
    scene->is_walking = false;
    return trace;
}

// After exec or exit, a walk ends for want of memory.
static const Trace *unless_gone(const Scene *scene, const Trace *trace) {
    return trace->sample.is_truncated && !process_has_memory(&scene->process) ? NULL : trace;
}

static const Trace *walk_held(Scene *scene, const Task *task, const Registers *registers) {
    Capture capture;
    if (!begin(scene, &capture, task, registers)) return NULL;
    return unless_gone(scene, finish(scene, &capture, walk(&capture, task)));
}

const Trace *scene_walk_blocked(Scene *scene, const Task *task, const Registers *registers,
                                TaskClock clock) {
    Capture capture;
    if (!begin(scene, &capture, task, registers)) return NULL;
    blocked_recover_frame_pointer(&capture.stack->walker, &scene->target);
    const Trace *trace = finish(scene, &capture, walk(&capture, task));
    // If the thread ran meanwhile, the walk saw a stack that was changing.
    TaskClock after;
    bool has_slept = task_read_clock(task, &after) && task_clocks_equal(clock, after);
    return has_slept ? unless_gone(scene, trace) : NULL;
}

// Any other part of any stack has changed since. Returns whether the walk needs such a part; the
// stack then has the frames before it.
static bool leaves_copy(Stack *stack, const Task *task, Range copied) {
    const uintptr_t *sp = &stack->walker.registers.values[REGISTER_SP];
    stack_start(stack, &(WalkedThread){.tid = task->own_tid});
    for (Frame frame; stack_next_native(stack, &frame) && stack_add(stack, frame);)
        if (*sp < copied.start || *sp > copied.end) return true;
    return false;
}

const Trace *scene_walk_copy(Scene *scene, const Task *task, const Copy *copy) {
    Capture capture;
    if (!begin(scene, &capture, task, &copy->registers)) return NULL;
    scene->copy = copy;
    WalkState end = WALK_BAD_STACK;
    bool is_cut = leaves_copy(capture.stack, task, copy->range);
    if (is_cut) {
        capture.sample->frame_count = capture.stack->count;
        capture.sample->is_truncated = true;
    } else {
        capture.stack->count = 0;
        capture.stack->walker.registers = copy->registers;
        end = walk(&capture, task);
    }
    scene->copy = NULL;
    Trace *trace = finish(scene, &capture, end);
    trace->is_cut = is_cut;
    trace->sample.ticks = copy->ticks;
    return unless_gone(scene, trace);
}

static bool has_python(const Trace *trace) {
    for (size_t index = 0; index < trace->sample.frame_count; index++) {
        FrameOrigin origin = trace->frames[index].origin;
        if (origin == ORIGIN_PYTHON || origin == ORIGIN_INTERPRETER) return true;
    }
    return trace->end == WALK_INTERPRETER_BUSY;
}

// Of a stack that was cut, it cannot be told whether Python is further up.
bool scene_is_torn(const Scene *scene, const Trace *trace) {
    return has_python(trace) || (trace->is_cut && scene->python->name);
}

const Trace *scene_walk_stopped(Scene *scene, const Task *task, const Stop *stop,
                                bool *needs_holding) {
    if (*needs_holding || !copy_stopped(&scene->latest_copy, stop->tid, &stop->registers)) {
        const Trace *trace = walk_held(scene, task, &stop->registers);
        stop_release(stop);
        return trace;
    }
    stop_release(stop);
    const Trace *trace = scene_walk_copy(scene, task, &scene->latest_copy);
    *needs_holding = trace && (trace->is_cut || has_python(trace));
    return *needs_holding ? NULL : trace;
}

Trace *trace_duplicate(const Trace *trace) {
    size_t size = sizeof *trace + trace->sample.frame_count * sizeof(Frame);
    Trace *twin = malloc(size);
    return twin ? memcpy(twin, trace, size) : NULL;
}

// New modules have files to be read, and generated code may be named in one.
static bool may_read_files(const Scene *scene, const Trace *trace) {
    for (size_t index = 0; index < trace->sample.frame_count; index++)
        if (trace->frames[index].origin == ORIGIN_GENERATED) return true;
    return scene->modules_read < modules_count(&scene->modules);
}

typedef struct {
    Scene *scene;
    const Sample *sample;
    const Frame *frames;
} Addition;

static void add_sample(void *context) {
    const Addition *addition = context;
    Scene *scene = addition->scene;
    for (; scene->modules_read < modules_count(&scene->modules); scene->modules_read++) {
        libraries_get(&scene->recording.libraries, &scene->modules, scene->modules_read);
        files_read_tables(scene->process.folder, &scene->target, scene->modules_read);
    }
    collector_add_kept(&scene->recording, addition->sample, addition->frames);
}

static void write_sample(Scene *scene, const Task *task, const Trace *trace, Sample *sample,
                         uint64_t weight) {
    if (!weight) return;
    memcpy(sample->thread_name, task->name, TASK_NAME_SIZE);
    Addition addition = {scene, sample, trace->frames};
    if (may_read_files(scene, trace))
        stop_release_during(add_sample, &addition);
    else
        add_sample(&addition);
    if (trace->is_cut)
        recording_add_tally(&scene->recording, TYPE_FAILED_WALKS, "beyond perf's copy", weight);
    else if (sample->is_truncated)
        count_failed_walk(trace->end, weight);
}

void scene_write_cpu(Scene *scene, const Task *task, const Trace *trace, uint64_t samples) {
    Sample sample = trace->sample;
    sample.type = TYPE_EXECUTION_SAMPLE;
    sample.values[0] = STATE_DEFAULT;
    sample.repeats = samples;
    write_sample(scene, task, trace, &sample, samples);
}

void scene_write_wall(Scene *scene, const Task *task, const Trace *trace, uint64_t state,
                      uint64_t samples, uint64_t first_ns, uint64_t last_ns) {
    Sample sample = trace->sample;
    sample.type = TYPE_WALL_CLOCK_SAMPLE;
    sample.ticks = first_ns;
    sample.values[0] = state;
    sample.values[1] = samples;
    sample.values[2] = last_ns - first_ns;
    write_sample(scene, task, trace, &sample, samples);
}

void scene_gather(Scene *scene, void (*on_warning)(const char *message)) {
    modules_forget_strays(&scene->modules);
    cpython_report(scene->python, add_warning);
    shortfalls_drain(&scene->recording, on_warning);
}

#endif
