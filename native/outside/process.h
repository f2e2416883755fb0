// Another process, for as long as it runs one program. Nothing in `outside/` runs in a signal
// handler or inside a recorded program, except for `doorbell.h`.
#pragma once

#include "writer/recording.h"

// From the auxiliary vector. The last two tell one image from the next.
typedef struct {
    uintptr_t program_headers, program_header_count, vdso_start, random_bytes, file_name;
} Image;

typedef struct {
    pid_t pid, parent_pid;
    pid_t own_pid; // in its own pid namespace
    char name[TASK_NAME_SIZE];
    char folder[24]; // in /proc; that of another thread once the main one has ended
    int memory_fd;   // stays with the image, whatever becomes of the pid
    Image image;
} Process;

// Zero or an errno, which is ESRCH if it has ended. Close it in any case.
int process_open(Process *process, pid_t pid);
void process_close(const Process *process);

// False once it has called exec or ended.
bool process_has_image(Process *process);
// Quicker, but blind to the exec of a child of vfork.
bool process_has_memory(const Process *process);

// Zero if it is gone.
uint64_t process_cpu_ns(const Process *process);

// Calls `visit` for each thread, until that returns false.
void process_each_thread(pid_t pid, bool (*visit)(pid_t tid, void *context), void *context);

// The last number in a line of a thread's `status` file, such as "NSpid". Zero if there is none.
long process_status_number(pid_t tid, const char *label);
// The letter for a thread's state, or zero.
char process_thread_letter(pid_t tid);
// Leaves `name` alone if the thread is gone.
void process_thread_name(pid_t tid, char name[TASK_NAME_SIZE]);
