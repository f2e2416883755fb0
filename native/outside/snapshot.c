#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>

#include "outside/entry_points.h"
#include "outside/frame_variables.h"
#include "outside/scene.h"
#include "sampler/kernel.h"
#include "sampler/shortfalls.h"

static const char too_slow[] = "it stays in the kernel, or gets no CPU";

// What the tries at one thread have found so far.
typedef struct {
    const Trace *trace;
    const char *obstacle;
    bool is_running, needs_holding;
} Attempt;

static void walk_by_stop(Scene *scene, const Task *task, Attempt *attempt) {
    int error = stop_request(task->tid);
    attempt->obstacle = error ? stop_explain(task->process, task->tid, error) : NULL;
    uint64_t deadline_ns = now_ns() + 2 * NS_PER_SECOND;
    for (Stop stop; !error && stop_await(&stop, deadline_ns); stop_release(&stop)) {
        // The id may be another process's by now.
        if (stop.tid != task->tid || !process_thread_is_alive(task->process, stop.tid)) continue;
        attempt->trace = scene_walk_stopped(scene, task, &stop, &attempt->needs_holding);
        return;
    }
    if (now_ns() >= deadline_ns) attempt->obstacle = too_slow;
}

// False if the thread is gone.
static bool try_thread(Scene *scene, const Task *task, Attempt *attempt) {
    char letter = process_thread_letter(task->process, task->tid);
    if (!letter || letter == 'Z' || letter == 'X') return false;
    TaskClock clock;
    Registers registers;
    bool has_clock = task_read_clock(task, &clock) && clock.turns;
    TaskState state = task_read_state(task, &registers);
    attempt->is_running = state == TASK_GONE ? letter == 'R' : state == TASK_RUNNABLE;
    // A thread that job control has stopped can be at any instruction, and is not woken by a stop.
    // Without its clock, there is no telling whether a blocked one stayed so.
    if (state == TASK_RUNNABLE || letter == 'T' || !has_clock)
        walk_by_stop(scene, task, attempt);
    else if (state == TASK_GONE)
        attempt->obstacle = "the kernel does not show its registers";
    if (!attempt->trace && has_clock && state == TASK_BLOCKED)
        attempt->trace = scene_walk_blocked(scene, task, &registers, clock);
    return true;
}

static void write_thread(Scene *scene, const Task *task) {
    enum { MOST_TRIES = 20 };
    Attempt attempt = {.needs_holding = scene->python->name};
    for (int tries = 0; !attempt.trace && tries < MOST_TRIES && attempt.obstacle != too_slow;
         tries++) {
        if (tries) nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS / 2}, NULL);
        if (!try_thread(scene, task, &attempt)) return;
    }
    const Trace *trace = attempt.trace;
    if (!trace)
        add_warning("a thread has no stack: %s",
                    attempt.obstacle ? attempt.obstacle : "it was never caught");
    uint64_t now = now_ns();
    scene_write_wall(scene, task,
                     trace ? trace : &(Trace){.sample = {.tid = task->tid, .repeats = 1}},
                     attempt.is_running ? STATE_RUNNABLE : STATE_SLEEPING, 1, now, now);
    if (trace) frame_variables_write(scene, task, trace);
}

static bool is_asked_to_end(void) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM);
}

static bool visit(pid_t tid, void *context) {
    Scene *scene = context;
    Task task;
    task_open(&task, &scene->process, tid);
    write_thread(scene, &task);
    task_close(&task);
    stop_release_stopped();
    return !is_asked_to_end();
}

static void ignore(const char *message) {
    (void)message;
}

typedef struct {
    Scene *scene;
    int fd, error;
} Output;

static void write_file(void *context) {
    Output *output = context;
    scene_gather(output->scene, ignore);
    output->error = recording_flush(&output->scene->recording, output->fd);
}

static int write_snapshot(Scene *scene, int fd) {
    process_each_thread(&scene->process, visit, scene);
    Output output = {scene, fd, 0};
    stop_release_during(write_file, &output);
    stop_release_all();
    return output.error;
}

int jfrtool_snapshot(int pid, uint64_t start_ticks, const char *text, int fd, Failure *failure) {
    Options options;
    if (!options_parse(&options, text, false, failure)) return failure->code;
    Scene *scene = scene_open(pid, start_ticks, "", &options);
    bool has_memory = scene && (!options.wants_locals || frame_variables_open(scene));
    int error = !has_memory ? ENOMEM : scene->error ? scene->error : write_snapshot(scene, fd);
    if (scene) frame_variables_close(scene);
    if (scene) scene_close(scene);
    if (error) fail(failure, error, "%s", strerror(error));
    return error;
}

#endif
