#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/idle.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "sampler/collector.h"
#include "sampler/kernel.h"
#include "sampler/pages.h"
#include "sampler/procfs.h"
#include "sampler/shortfalls.h"

// Open files are quicker, and can still be read after the program has changed its user. The limit
// leaves the writer enough descriptors of its own.
enum { MOST_KEPT_FILES = 200 };
// A thread that was woken has the same clock until it gets a CPU. That matters for short sleeps.
enum { EARLY_LOOKS = 8 };
// A runtime may forget the names of frames that it has not walked for long.
static const uint64_t stack_life_ns = 5 * NS_PER_SECOND;

// A writer that was started anew has another table of descriptors.
static bool has_file(const Idler *idler) {
    struct stat file;
    return idler->inode && fstat(idler->fd, &file) == 0 && file.st_ino == idler->inode;
}

// The descriptor is the caller's to close unless it has become the idler's.
static int open_file(Idler *idler) {
    if (has_file(idler)) return idler->fd;
    int fd = procfs_open_thread_file(idler->tid, "syscall");
    struct stat file;
    idler->fd = fd;
    idler->inode = fd >= 0 && fd < MOST_KEPT_FILES && fstat(fd, &file) == 0 ? file.st_ino : 0;
    return fd;
}

void idler_begin(Idler *idler, pid_t tid) {
    idler->tid = tid;
    int fd = tid ? open_file(idler) : -1;
    if (fd >= 0 && !idler->inode) close(fd);
}

static TaskState read_state_alone(pid_t tid, int error, Registers *registers) {
    char letter = procfs_thread_state(tid);
    if (letter == 'R') return TASK_RUNNABLE;
    if (!letter || letter == 'Z' || letter == 'X') return TASK_GONE;
    add_warning("some blocked threads lack their stacks: /proc/PID/task/TID/syscall: %s",
                strerror(error));
    *registers = (Registers){0};
    return TASK_BLOCKED;
}

static TaskState read_registers(Idler *idler, Registers *registers) {
    int fd = open_file(idler);
    if (fd < 0) return read_state_alone(idler->tid, errno, registers);
    TaskState state = blocked_registers(fd, registers);
    if (!idler->inode) close(fd);
    return state;
}

static bool keep_stack(Idler *idler, const Capture *capture) {
    size_t frames_size = capture->sample->frame_count * sizeof(Frame);
    size_t size = (sizeof(Sample) + frames_size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
    if (size > idler->trace_size) {
        pages_free(idler->trace, idler->trace_size);
        idler->trace = pages_allocate(size);
        idler->trace_size = idler->trace ? size : 0;
        if (!idler->trace) return false;
    }
    *idler->trace = *capture->sample;
    memcpy(idler->trace + 1, capture->stack->frames, frames_size);
    return true;
}

static bool take_stack(Idler *idler, const Registers *registers, uint64_t cpu_ns) {
    Sample event = {.type = TYPE_WALL_CLOCK_SAMPLE, .tid = idler->tid};
    Capture capture;
    if (!capture_begin(&capture, &event)) return false;
    Stack *stack = capture.stack;
    stack->walker.registers = *registers;
    blocked_recover_frame_pointer(&stack->walker, stack->target);
    WalkState end = capture_walk(&capture, &(WalkedThread){.tid = idler->tid});
    // If the thread ran meanwhile, the walk saw a stack that was changing.
    bool is_kept = clock_ns(thread_cpu_clock(idler->tid)) == cpu_ns && keep_stack(idler, &capture);
    capture_abandon(&capture);
    if (!is_kept) return false;
    idler->end = end;
    procfs_thread_name(idler->tid, idler->trace->thread_name, TASK_NAME_SIZE);
    return true;
}

TaskState idler_look(Idler *idler, uint64_t cpu_ns) {
    bool is_unmoved = idler->has_stack && idler->cpu_ns == cpu_ns &&
                      idler->last_ns < idler->taken_ns + stack_life_ns;
    if (is_unmoved && idler->looks >= EARLY_LOOKS) return TASK_BLOCKED;
    Registers registers;
    TaskState state = read_registers(idler, &registers);
    if (state != TASK_BLOCKED) return state;
    if (!is_unmoved) {
        if (!take_stack(idler, &registers, cpu_ns)) {
            idler->has_stack &= idler->trace != NULL;
            return TASK_RUNNABLE;
        }
        idler->has_stack = true;
        idler->cpu_ns = cpu_ns;
        idler->taken_ns = now_ns();
        idler->looks = 0;
    }
    idler->looks++;
    return TASK_BLOCKED;
}

void idler_add(Idler *idler, uint64_t samples, uint64_t now) {
    if (!idler->samples) idler->first_ns = now;
    idler->samples += (uint32_t)samples;
    idler->last_ns = now;
}

static void write_samples(Idler *idler, Recording *recording, uint64_t state, uint64_t samples,
                          uint64_t first_ns, uint64_t last_ns) {
    if (!samples) return;
    Sample *sample = idler->trace;
    sample->ticks = first_ns;
    sample->values[0] = state;
    sample->values[1] = samples;
    sample->values[2] = last_ns - first_ns;
    if (sample->is_truncated) count_failed_walk(idler->end, samples);
    collector_add_kept(recording, sample, (const Frame *)(sample + 1));
}

void idler_flush(Idler *idler, Recording *recording) {
    write_samples(idler, recording, STATE_SLEEPING, idler->samples, idler->first_ns,
                  idler->last_ns);
    idler->samples = 0;
}

void idler_write_runnable(Idler *idler, uint64_t samples, uint64_t now) {
    write_samples(idler, NULL, STATE_RUNNABLE, samples, now, now);
}

void idler_free(Idler *idler) {
    if (has_file(idler)) close(idler->fd);
    pages_free(idler->trace, idler->trace_size);
    *idler = (Idler){0};
}

#endif
