#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "sampler/kernel.h"

int process_open_file(const Process *process, pid_t tid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "task/%d/%s", tid, name);
    return openat(process->folder_fd, path, O_RDONLY | O_CLOEXEC);
}

// Returns the size, and ends the text with a zero.
static size_t read_file(const Process *process, pid_t tid, const char *name, void *out,
                        size_t capacity) {
    int fd = process_open_file(process, tid, name);
    ssize_t size = fd < 0 ? 0 : read(fd, out, capacity - 1);
    if (fd >= 0) close(fd);
    if (size < 0) size = 0;
    ((char *)out)[size] = 0;
    return (size_t)size;
}

long process_status_number(const Process *process, pid_t tid, const char *label) {
    char text[16 << 10], start[24];
    read_file(process, tid, "status", text, sizeof text);
    snprintf(start, sizeof start, "\n%s:", label);
    char *line = strstr(text, start);
    if (!line) return 0;
    *strchrnul(line + 1, '\n') = 0;
    const char *last = strrchr(line, '\t');
    return last ? strtol(last, NULL, 10) : 0;
}

char process_thread_letter(const Process *process, pid_t tid) {
    char text[16 << 10];
    read_file(process, tid, "status", text, sizeof text);
    const char *line = strstr(text, "\nState:\t");
    return (char)(line ? line[strlen("\nState:\t")] : 0);
}

bool process_thread_is_alive(const Process *process, pid_t tid) {
    char letter = process_thread_letter(process, tid);
    return letter && letter != 'Z' && letter != 'X';
}

void process_thread_name(const Process *process, pid_t tid, char name[TASK_NAME_SIZE]) {
    char text[TASK_NAME_SIZE + 1] = "";
    size_t size = read_file(process, tid, "comm", text, sizeof text);
    if (!size) return;
    text[size - 1] = 0;
    memcpy(name, text, TASK_NAME_SIZE);
}

void process_each_thread(const Process *process, bool (*visit)(pid_t tid, void *context),
                         void *context) {
    int fd = openat(process->folder_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return;
    DIR *folder = fdopendir(fd);
    if (!folder) {
        close(fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && !visit((pid_t)strtol(entry->d_name, NULL, 10), context))
            break;
    closedir(folder);
}

// False while exec is still filling it in, and for a thread that has ended.
static bool read_image(const Process *process, pid_t tid, Image *image) {
    ElfW(auxv_t) entries[64];
    size_t count = read_file(process, tid, "auxv", entries, sizeof entries) / sizeof *entries;
    *image = (Image){0};
    for (size_t index = 0; index < count; index++) {
        uintptr_t type = entries[index].a_type, value = entries[index].a_un.a_val;
        if (type == AT_PHDR) image->program_headers = value;
        if (type == AT_PHNUM) image->program_header_count = value;
        if (type == AT_BASE) image->loader_start = value;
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
    Process *process = search->process;
    process->live_tid = tid;
    snprintf(process->folder, sizeof process->folder, "/proc/%d", tid);
    search->is_found = read_image(process, tid, &search->image);
    if (!search->is_found) search->is_alive |= process_thread_is_alive(process, tid);
    return !search->is_found;
}

static Search find_live_thread(Process *process) {
    Search search = {.process = process};
    process_each_thread(process, try_thread, &search);
    return search;
}

// EAGAIN if the process is between two programs.
static int open_memory(Process *process) {
    Search search = find_live_thread(process);
    if (!search.is_found) return search.is_alive ? EAGAIN : ESRCH;
    process->image = search.image;
    process->memory_fd = process_open_file(process, process->live_tid, "mem");
    if (process->memory_fd < 0) return errno == ENOENT || errno == ESRCH ? EAGAIN : errno;
    if (process_has_image(process)) return 0;
    close(process->memory_fd);
    process->memory_fd = -1;
    return EAGAIN;
}

enum { STAT_START_TICKS = 22, STAT_STACK_START = 28 };

// UINT64_MAX if the thread is gone.
static uint64_t stat_field(const Process *process, pid_t tid, int number) {
    char text[1024];
    read_file(process, tid, "stat", text, sizeof text);
    const char *before = strrchr(text, ')');
    for (int field = 2; before && field < number; field++) before = strchr(before + 1, ' ');
    return before ? strtoull(before, NULL, 10) : UINT64_MAX;
}

int process_open(Process *process, pid_t pid, uint64_t start_ticks) {
    enum { MOST_TRIES = 2000 };
    *process = (Process){.pid = pid, .own_pid = pid, .memory_fd = -1};
    char path[24];
    snprintf(path, sizeof path, "/proc/%d", pid);
    process->folder_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (process->folder_fd < 0) return errno == ENOENT ? ESRCH : errno;
    if (stat_field(process, pid, STAT_START_TICKS) != start_ticks) {
        close(process->folder_fd);
        process->folder_fd = -1;
        return ESRCH;
    }
    int error;
    for (int tries = 0; (error = open_memory(process)) == EAGAIN && tries < MOST_TRIES; tries++)
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS / 2}, NULL);
    process_thread_name(process, pid, process->name);
    process->parent_pid = (pid_t)process_status_number(process, pid, "PPid");
    process->own_pid = (pid_t)process_status_number(process, pid, "NSpid");
    if (!process->own_pid) process->own_pid = pid;
    return error;
}

void process_close(const Process *process) {
    if (process->memory_fd >= 0) close(process->memory_fd);
    if (process->folder_fd >= 0) close(process->folder_fd);
}

// The loader corrects the vector on the stack, and may move it. The kernel's copy stays as it was.
void process_find_headers(const Process *process, uintptr_t *headers, size_t *count) {
    enum { LARGEST_START = 16 << 20, PATTERN_WORDS = 6 };
    *headers = process->image.program_headers;
    *count = process->image.program_header_count;
    if (process->image.loader_start) return;
    uintptr_t start = (uintptr_t)stat_field(process, process->live_tid, STAT_STACK_START);
    size_t size = process->image.random_bytes - start;
    uintptr_t *words = size < LARGEST_START ? malloc(size) : NULL;
    long read_size = words ? read_at(process->memory_fd, words, size, start) : 0;
    size_t word_count = read_size > 0 ? (size_t)read_size / sizeof *words : 0;
    for (size_t index = 0; index + PATTERN_WORDS <= word_count; index++) {
        const uintptr_t *at = words + index;
        if (at[0] != AT_PHDR || at[2] != AT_PHENT || at[4] != AT_PHNUM) continue;
        *headers = at[1];
        *count = (uint16_t)at[5];
        break;
    }
    free(words);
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
    search.is_found = read_image(process, process->live_tid, &search.image);
    if (!search.is_found) search = find_live_thread(process);
    bool has_changed =
        search.is_found && memcmp(&search.image, &process->image, sizeof(Image)) != 0;
    return !has_changed && process_has_memory(process);
}

// The clock goes by the pid, so it counts only if the process is still there afterwards.
uint64_t process_cpu_ns(const Process *process) {
    clockid_t clock;
    uint64_t cpu_ns = clock_getcpuclockid(process->pid, &clock) == 0 ? clock_ns(clock) : 0;
    return faccessat(process->folder_fd, "stat", F_OK, 0) == 0 ? cpu_ns : 0;
}

#endif
