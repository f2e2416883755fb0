#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "sampler/kernel.h"

// Returns the size, and ends the text with a zero.
static size_t read_file(const char *folder, const char *name, void *out, size_t capacity) {
    char path[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, out, capacity - 1);
    if (fd >= 0) close(fd);
    if (size < 0) size = 0;
    ((char *)out)[size] = 0;
    return (size_t)size;
}

static size_t read_thread_file(pid_t tid, const char *name, char *text, size_t capacity) {
    char folder[24];
    snprintf(folder, sizeof folder, "/proc/%d", tid);
    return read_file(folder, name, text, capacity);
}

long process_status_number(pid_t tid, const char *label) {
    char text[16 << 10], start[24];
    read_thread_file(tid, "status", text, sizeof text);
    snprintf(start, sizeof start, "\n%s:", label);
    char *line = strstr(text, start);
    if (!line) return 0;
    *strchrnul(line + 1, '\n') = 0;
    const char *last = strrchr(line, '\t');
    return last ? strtol(last, NULL, 10) : 0;
}

char process_thread_letter(pid_t tid) {
    char text[16 << 10];
    read_thread_file(tid, "status", text, sizeof text);
    const char *line = strstr(text, "\nState:\t");
    return (char)(line ? line[strlen("\nState:\t")] : 0);
}

void process_thread_name(pid_t tid, char name[TASK_NAME_SIZE]) {
    char text[TASK_NAME_SIZE + 1] = "";
    size_t size = read_thread_file(tid, "comm", text, sizeof text);
    if (!size) return;
    text[size - 1] = 0;
    memcpy(name, text, TASK_NAME_SIZE);
}

void process_each_thread(pid_t pid, bool (*visit)(pid_t tid, void *context), void *context) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && !visit((pid_t)strtol(entry->d_name, NULL, 10), context))
            break;
    closedir(folder);
}

// False while exec is still filling it in, and for a thread that has ended.
static bool read_image(const char *folder, Image *image) {
    ElfW(auxv_t) entries[64];
    size_t count = read_file(folder, "auxv", entries, sizeof entries) / sizeof *entries;
    *image = (Image){0};
    for (size_t index = 0; index < count; index++) {
        uintptr_t type = entries[index].a_type, value = entries[index].a_un.a_val;
        if (type == AT_PHDR) image->program_headers = value;
        if (type == AT_PHNUM) image->program_header_count = value;
        if (type == AT_SYSINFO_EHDR) image->vdso_start = value;
        if (type == AT_RANDOM) image->random_bytes = value;
        if (type == AT_EXECFN) image->file_name = value;
    }
    return image->file_name;
}

typedef struct {
    Process *process;
    Image image;
    bool is_found, is_alive;
} Search;

static bool try_thread(pid_t tid, void *context) {
    Search *search = context;
    char *folder = search->process->folder;
    snprintf(folder, sizeof search->process->folder, "/proc/%d", tid);
    search->is_found = read_image(folder, &search->image);
    if (!search->is_found) search->is_alive |= !strchr("ZX", process_thread_letter(tid));
    return !search->is_found;
}

static Search find_live_thread(Process *process) {
    Search search = {.process = process};
    process_each_thread(process->pid, try_thread, &search);
    return search;
}

// EAGAIN if the process is between two programs.
static int open_memory(Process *process) {
    Search search = find_live_thread(process);
    if (!search.is_found) return search.is_alive ? EAGAIN : ESRCH;
    process->image = search.image;
    char path[32];
    snprintf(path, sizeof path, "%s/mem", process->folder);
    process->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (process->memory_fd < 0) return errno == ENOENT || errno == ESRCH ? EAGAIN : errno;
    if (process_has_image(process)) return 0;
    process_close(process);
    process->memory_fd = -1;
    return EAGAIN;
}

int process_open(Process *process, pid_t pid) {
    enum { MOST_TRIES = 2000 };
    *process = (Process){.pid = pid, .memory_fd = -1};
    int error;
    for (int tries = 0; (error = open_memory(process)) == EAGAIN && tries < MOST_TRIES; tries++)
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS / 2}, NULL);
    process_thread_name(pid, process->name);
    process->parent_pid = (pid_t)process_status_number(pid, "PPid");
    process->own_pid = (pid_t)process_status_number(pid, "NSpid");
    if (!process->own_pid) process->own_pid = pid;
    return error;
}

void process_close(const Process *process) {
    if (process->memory_fd >= 0) close(process->memory_fd);
}

// Memory that is gone reads as the end of the file.
bool process_has_memory(const Process *process) {
    char byte;
    return process->memory_fd >= 0 &&
           read_at(process->memory_fd, &byte, 1, process->image.program_headers) != 0;
}

// A process that has changed its user hides its vector, but what is open can still be read.
bool process_has_image(Process *process) {
    Search search = {0};
    search.is_found = read_image(process->folder, &search.image);
    if (!search.is_found) search = find_live_thread(process);
    bool has_changed =
        search.is_found && memcmp(&search.image, &process->image, sizeof(Image)) != 0;
    return !has_changed && process_has_memory(process);
}

uint64_t process_cpu_ns(const Process *process) {
    clockid_t clock;
    return clock_getcpuclockid(process->pid, &clock) == 0 ? clock_ns(clock) : 0;
}

#endif
