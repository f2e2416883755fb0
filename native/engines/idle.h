// What the writer knows of a blocked thread: its stack, and a batch of wall samples that share it.
// Not for signal handlers.
#pragma once

#include "unwind/blocked.h"
#include "writer/recording.h"

// Zero is an empty one.
typedef struct {
    pid_t tid;
    bool has_stack;
    uint64_t cpu_ns; // while the thread's clock shows this, the stack holds
    uint64_t taken_ns;
    uint32_t looks; // since the stack was taken
    uint32_t samples;
    uint64_t first_ns, last_ns; // of the samples
    Sample *trace;              // the frames follow it
    size_t trace_size;
    WalkState end;
    int fd; // of its `syscall` file, if `inode` is set
    uint64_t inode;
} Idler;

// For an empty one.
void idler_begin(Idler *idler, pid_t tid);
// Takes the thread's stack if it is blocked somewhere new. The batch must be empty by then, unless
// `cpu_ns` is the stack's.
TaskState idler_look(Idler *idler, uint64_t cpu_ns);
void idler_add(Idler *idler, uint64_t samples, uint64_t now);
// Writes the batch into `recording`, or with none queues it.
void idler_flush(Idler *idler, Recording *recording);
// Writes samples of a thread that waited for a CPU where it was last blocked.
void idler_write_runnable(Idler *idler, uint64_t samples, uint64_t now);
// Leaves it empty.
void idler_free(Idler *idler);
