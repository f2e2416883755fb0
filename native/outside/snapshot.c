#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>

#include "outside/entry_points.h"
#include "outside/frame_variables.h"
#include "outside/scene.h"
#include "outside/stops.h"
#include "sampler/kernel.h"
#include "sampler/shortfalls.h"

static const char too_slow[] = "it stays in the kernel, or gets no CPU";

// Null if it was not stopped; `reason` is then set, unless the thread is ending.
static const Trace *walk_by_stop(Scene *scene, const Task *task, const char **reason) {
    int error = stop_request(task->tid);
    *reason = error ? stop_explain(task->tid, error) : NULL;
    uint64_t deadline_ns = now_ns() + 2 * NS_PER_SECOND;
    for (Stop stop; !error && stop_await(&stop, deadline_ns);) {
        bool is_it = stop.tid == task->tid;
        const Trace *trace = is_it ? scene_walk_stopped(scene, task, &stop.registers) : NULL;
        stop_release(&stop);
        if (is_it) return trace;
    }
    if (now_ns() >= deadline_ns) *reason = too_slow;
    return NULL;
}

static void write_thread(Scene *scene, const Task *task) {
    enum { MOST_TRIES = 20 };
    const char *reason = NULL;
    const Trace *trace = NULL;
    TaskState state = TASK_GONE;
    for (int tries = 0; !trace && tries < MOST_TRIES && reason != too_slow; tries++) {
        if (tries) nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS / 2}, NULL);
        TaskClock clock;
        Registers registers;
        // A thread that job control has stopped can be at any instruction, and is not woken by
        // this.
        bool is_job_stopped = process_thread_letter(task->tid) == 'T';
        if (!task_read_clock(task, &clock)) return;
        if ((state = task_read_state(task, &registers)) == TASK_GONE) return;
        if (state == TASK_RUNNABLE || is_job_stopped) trace = walk_by_stop(scene, task, &reason);
        if (!trace && state == TASK_BLOCKED)
            trace = scene_walk_blocked(scene, task, &registers, clock);
    }
    if (!trace)
        add_warning("a running thread has no stack, since it cannot be stopped: %s",
                    reason ? reason : "it was never caught");
    uint64_t now = now_ns();
    scene_write_wall(scene, task,
                     trace ? trace : &(Trace){.sample = {.tid = task->tid, .repeats = 1}},
                     state == TASK_BLOCKED ? STATE_SLEEPING : STATE_RUNNABLE, 1, now, now);
    if (trace) frame_variables_write(scene, task, trace);
}

static bool visit(pid_t tid, void *context) {
    Scene *scene = context;
    Task task;
    task_open(&task, &scene->process, tid);
    write_thread(scene, &task);
    task_close(&task);
    return true;
}

static void ignore(const char *message) {
    (void)message;
}

static int write_snapshot(Scene *scene, int fd) {
    process_each_thread(scene->process.pid, visit, scene);
    stop_release_all();
    scene_gather(scene, ignore);
    return recording_flush(&scene->recording, fd);
}

int jfrtool_snapshot(int pid, const char *text, int fd, Failure *failure) {
    Options options;
    if (!options_parse(&options, text, false, failure)) return failure->code;
    Scene *scene = scene_open(pid, "", &options);
    bool has_memory = scene && (!options.wants_locals || frame_variables_open(scene));
    int error = !has_memory ? ENOMEM : scene->error ? scene->error : write_snapshot(scene, fd);
    if (scene) frame_variables_close(scene);
    if (scene) scene_close(scene);
    if (error) fail(failure, error, "%s", strerror(error));
    return error;
}

#endif
