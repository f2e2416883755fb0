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

static TaskState read_registers(Idler *idler, Registers *registers) {
    if (has_file(idler)) return blocked_registers(idler->fd, registers);
    idler->inode = 0;
    int fd = procfs_open_thread_file(idler->tid, "syscall");
    if (fd < 0) {
        int error = errno;
        char letter = procfs_thread_state(idler->tid);
        if (!letter || letter == 'R') return TASK_RUNNABLE;
        if (letter == 'Z' || letter == 'X') return TASK_GONE;
        add_warning("blocked threads lack their stacks: /proc/PID/task/TID/syscall: %s",
                    strerror(error));
        *registers = (Registers){0};
        return TASK_BLOCKED;
    }
    TaskState state = blocked_registers(fd, registers);
    struct stat file;
    if (fd < MOST_KEPT_FILES && fstat(fd, &file) == 0) {
        idler->fd = fd;
        idler->inode = file.st_ino;
    } else {
        close(fd);
    }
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
