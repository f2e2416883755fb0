// Another process, for as long as it runs one program. Nothing in `outside/` runs in a signal
// handler or inside a recorded program, except for `doorbell.h`.
#pragma once

#include "writer/recording.h"

// From the auxiliary vector. The last two tell one image from the next.
typedef struct {
    uintptr_t program_headers, program_header_count, loader_start, vdso_start, random_bytes,
        file_name;
} Image;

typedef struct {
    pid_t pid, parent_pid;
    pid_t own_pid; // in its own pid namespace
    char name[TASK_NAME_SIZE];
    pid_t live_tid;  // the main thread, or another once that has ended
    char folder[24]; // that thread's, in /proc
    int folder_fd;   // stays with the process, and leads to none but its threads
    int memory_fd;   // stays with the image, whatever becomes of the pid
    Image image;
} Process;

// Zero or an errno, which is ESRCH if it has ended. Close it in any case. `start_ticks`, as in its
// `stat` file, tells it from a later process with the same pid.
int process_open(Process *process, pid_t pid, uint64_t start_ticks);
void process_close(const Process *process);

// The program's. It is not the image's if the dynamic loader was run as a command.
void process_find_headers(const Process *process, uintptr_t *headers, size_t *count);

// False once it has called exec or ended.
bool process_has_image(Process *process);
// Quicker, but blind to the exec of a child of vfork.
bool process_has_memory(const Process *process);

// Zero if it is gone.
uint64_t process_cpu_ns(const Process *process);

// Calls `visit` for each thread, until that returns false.
void process_each_thread(const Process *process, bool (*visit)(pid_t tid, void *context),
                         void *context);

// A file of a thread's folder in /proc. Negative if the process has no such thread.
int process_open_file(const Process *process, pid_t tid, const char *name);
// The last number in a line of a thread's `status` file, such as "NSpid". Zero if there is none.
long process_status_number(const Process *process, pid_t tid, const char *label);
// The letter for a thread's state, or zero.
char process_thread_letter(const Process *process, pid_t tid);
bool process_thread_is_alive(const Process *process, pid_t tid);
// Leaves `name` alone if the thread is gone.
void process_thread_name(const Process *process, pid_t tid, char name[TASK_NAME_SIZE]);
