#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/task.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "sampler/kernel.h"

// Open files are quicker.
static int keep_file(const Process *process, pid_t tid, const char *name) {
    enum { SPARE_DESCRIPTORS = 32 };
    struct rlimit limit;
    int fd = process_open_file(process, tid, name);
    if (fd < 0 ||
        (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur))
        return fd;
    close(fd);
    return -1;
}

bool task_clocks_exist(void) {
    TaskClock clock;
    int fd = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    bool exist = task_read_clock(&(Task){.clock_fd = fd}, &clock) && clock.turns;
    close(fd);
    return exist;
}

void task_open(Task *task, const Process *process, pid_t tid) {
    *task = (Task){process,
                   tid,
                   tid,
                   "",
                   keep_file(process, tid, "schedstat"),
                   keep_file(process, tid, "syscall")};
    if (process->own_pid != process->pid)
        task->own_tid = (pid_t)process_status_number(process, tid, "NSpid");
    task_read_name(task);
}

void task_read_name(Task *task) {
    process_thread_name(task->process, task->tid, task->name);
}

void task_close(const Task *task) {
    if (task->clock_fd >= 0) close(task->clock_fd);
    if (task->syscall_fd >= 0) close(task->syscall_fd);
}

// The file has the time on a CPU, the time spent waiting for one, and the turns.
bool task_read_clock(const Task *task, TaskClock *clock) {
    char text[80];
    int fd = task->clock_fd >= 0 ? task->clock_fd
                                 : process_open_file(task->process, task->tid, "schedstat");
    long size = read_at(fd, text, sizeof text - 1, 0);
    if (fd != task->clock_fd) close(fd);
    if (size <= 0) return false;
    text[size] = 0;
    const char *last = strrchr(text, ' ');
    *clock = (TaskClock){strtoull(text, NULL, 10), last ? strtoull(last, NULL, 10) : 0};
    return true;
}

TaskState task_read_state(const Task *task, Registers *registers) {
    int fd = task->syscall_fd >= 0 ? task->syscall_fd
                                   : process_open_file(task->process, task->tid, "syscall");
    TaskState state = blocked_registers(fd, registers);
    if (fd != task->syscall_fd) close(fd);
    return state;
}

#endif
