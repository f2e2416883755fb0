// What /proc tells of one thread of another process, without waking it.
#pragma once

#include "outside/process.h"
#include "unwind/blocked.h"

// While both stay the same, the thread has not run.
typedef struct {
    uint64_t cpu_ns; // of a running thread, up to one tick of the kernel behind
    uint64_t turns;  // how often it has been given a CPU
} TaskClock;

typedef struct {
    const Process *process;
    pid_t tid;
    pid_t own_tid; // in its own pid namespace
    char name[TASK_NAME_SIZE];
    int clock_fd, syscall_fd; // -1 if they are opened for each use
} Task;

// False if this kernel keeps no clocks that another process can read.
bool task_clocks_exist(void);

void task_open(Task *task, const Process *process, pid_t tid);
void task_close(const Task *task);
void task_read_name(Task *task);

// False if the thread is gone.
bool task_read_clock(const Task *task, TaskClock *clock);
// The registers are set if it is blocked.
TaskState task_read_state(const Task *task, Registers *registers);

static inline bool task_clocks_equal(TaskClock one, TaskClock other) {
    return one.cpu_ns == other.cpu_ns && one.turns == other.turns;
}
