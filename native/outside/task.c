#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/task.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "sampler/kernel.h"

static int open_file(pid_t tid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", tid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

// Open files are quicker, and cannot come to mean another thread.
static int keep_file(pid_t tid, const char *name) {
    enum { SPARE_DESCRIPTORS = 32 };
    struct rlimit limit;
    int fd = open_file(tid, name);
    if (fd < 0 ||
        (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur))
        return fd;
    close(fd);
    return -1;
}

bool task_clocks_exist(void) {
    TaskClock clock;
    return task_read_clock(&(Task){.tid = current_tid(), .clock_fd = -1}, &clock) && clock.turns;
}

void task_open(Task *task, const Process *process, pid_t tid) {
    *task = (Task){tid, tid, "", keep_file(tid, "schedstat"), keep_file(tid, "syscall")};
    if (process->own_pid != process->pid)
        task->own_tid = (pid_t)process_status_number(tid, "NSpid");
    process_thread_name(tid, task->name);
}

void task_close(const Task *task) {
    if (task->clock_fd >= 0) close(task->clock_fd);
    if (task->syscall_fd >= 0) close(task->syscall_fd);
}

// The file has the time on a CPU, the time spent waiting for one, and the turns.
bool task_read_clock(const Task *task, TaskClock *clock) {
    char text[80];
    int fd = task->clock_fd >= 0 ? task->clock_fd : open_file(task->tid, "schedstat");
    long size = read_at(fd, text, sizeof text - 1, 0);
    if (fd != task->clock_fd) close(fd);
    if (size <= 0) return false;
    text[size] = 0;
    const char *last = strrchr(text, ' ');
    *clock = (TaskClock){strtoull(text, NULL, 10), last ? strtoull(last, NULL, 10) : 0};
    return true;
}

TaskState task_read_state(const Task *task, Registers *registers) {
    int fd = task->syscall_fd >= 0 ? task->syscall_fd : open_file(task->tid, "syscall");
    TaskState state = blocked_registers(fd, registers);
    if (fd != task->syscall_fd) close(fd);
    return state;
}

#endif
