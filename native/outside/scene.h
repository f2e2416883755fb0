// Another process as the walker, the CPython runtime, the collector and the writer see it. The
// collector serves one target, so a process has one scene at a time.
#pragma once

#include "outside/block_cache.h"
#include "outside/copies.h"
#include "outside/stops.h"
#include "outside/task.h"
#include "runtimes/runtime.h"
#include "sampler/options.h"

// A stack that can be written any number of times.
typedef struct {
    Sample sample;
    WalkState end;
    bool is_cut; // it goes on beyond the copy
    Frame frames[];
} Trace;

typedef struct {
    Process process;
    int error; // of opening the process
    Target target;
    const Copy *copy; // that stands in for the stack during a walk
    Copy latest_copy;
    bool is_walking;
    BlockCache cache;
    Runtime *python;
    Trace *trace; // the latest
    // Optional. The thread is still as it was walked.
    void (*after_walk)(void *context, Stack *stack);
    void *context;
    Settings settings;
    Modules modules;
    size_t modules_read; // the files of so many have been
    Recording recording;
} Scene;

// Null if memory runs out. A process that cannot be opened gives a scene with an error, which can
// still be written. `name` is for one that is gone by now.
Scene *scene_open(pid_t pid, uint64_t start_ticks, const char *name, const Options *options);
void scene_close(Scene *scene);

// Each result lasts until the next walk, and is null if the walk was of no use.
// `clock` must have been read before the registers.
const Trace *scene_walk_blocked(Scene *scene, const Task *task, const Registers *registers,
                                TaskClock clock);
const Trace *scene_walk_copy(Scene *scene, const Task *task, const Copy *copy);
// Releases the thread, before the walk if a copy will do. If that proves wrong, the result is null
// and `needs_holding` is set, for the thread's later stops.
const Trace *scene_walk_stopped(Scene *scene, const Task *task, const Stop *stop,
                                bool *needs_holding);

// Of a copy: whether it may run through the interpreter, whose frames had changed by the walk.
bool scene_is_torn(const Scene *scene, const Trace *trace);
// For the caller to free. Null if memory runs out.
Trace *trace_duplicate(const Trace *trace);

// These may read files, and release any thread that stops meanwhile.
void scene_write_cpu(Scene *scene, const Task *task, const Trace *trace, uint64_t samples);
void scene_write_wall(Scene *scene, const Task *task, const Trace *trace, uint64_t state,
                      uint64_t samples, uint64_t first_ns, uint64_t last_ns);
// Adds the counts and warnings so far to the recording.
void scene_gather(Scene *scene, void (*on_warning)(const char *message));
