// Another process as the walker, the CPython runtime, the collector and the writer see it. The
// collector serves one target, so a process has one scene at a time.
#pragma once

#include "outside/copies.h"
#include "outside/task.h"
#include "runtimes/runtime.h"
#include "sampler/options.h"

// A stack that can be written any number of times.
typedef struct {
    Sample sample;
    WalkState end;
    bool is_cut; // it goes on beyond perf's copy
    Frame frames[];
} Trace;

typedef struct {
    Process process;
    int error; // of opening the process
    Target target;
    const Copy *copy; // that stands in for the stack during a walk
    Runtime *python;
    Trace *trace; // the latest
    // Optional. The thread is still as it was walked.
    void (*after_walk)(void *context, Stack *stack);
    void *context;
    Settings settings;
    Modules modules;
    Recording recording;
} Scene;

// Null if memory runs out. A process that cannot be opened gives a scene with an error, which can
// still be written. `name` is for one that is gone by now.
Scene *scene_open(pid_t pid, const char *name, const Options *options);
void scene_close(Scene *scene);

// Each result lasts until the next walk, and is null if the walk was of no use.
const Trace *scene_walk_stopped(Scene *scene, const Task *task, const Registers *registers);
// `clock` must have been read before the registers.
const Trace *scene_walk_blocked(Scene *scene, const Task *task, const Registers *registers,
                                TaskClock clock);
const Trace *scene_walk_copy(Scene *scene, const Task *task, const Copy *copy);

// Whether it runs through the interpreter, whose frames are in no copy of the stack.
bool trace_has_python(const Trace *trace);
// For the caller to free. Null if memory runs out.
Trace *trace_duplicate(const Trace *trace);

// These may read files, so no thread should be stopped meanwhile.
void scene_write_cpu(Scene *scene, const Task *task, const Trace *trace, uint64_t samples);
void scene_write_wall(Scene *scene, const Task *task, const Trace *trace, uint64_t state,
                      uint64_t samples, uint64_t first_ns, uint64_t last_ns);
// Adds the counts and warnings so far to the recording.
void scene_gather(Scene *scene, void (*on_warning)(const char *message));
