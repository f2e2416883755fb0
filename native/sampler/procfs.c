#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "sampler/kernel.h"

void procfs_each_number(const char *folder, void (*visit)(int number, int fd)) {
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return;
    struct dirent64 entries[16];
    for (long size; (size = syscall(SYS_getdents64, (long)fd, entries, sizeof entries)) > 0;)
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)((char *)entries + at);
            if (entry->d_name[0] != '.') visit((int)strtol(entry->d_name, NULL, 10), fd);
            at += entry->d_reclen;
        }
    close(fd);
}

size_t procfs_thread_count(void) {
    struct stat folder;
    return stat("/proc/self/task", &folder) == 0 && folder.st_nlink > 2 ? folder.st_nlink - 2 : 0;
}

static void read_and_close(int fd, char *text, size_t capacity) {
    long size = fd < 0 ? 0 : read_at(fd, text, capacity - 1, 0);
    if (fd >= 0) syscall(SYS_close, (long)fd);
    text[size > 0 ? size : 0] = 0;
}

void procfs_read_text(const char *path, char *text, size_t capacity) {
    read_and_close(open(path, O_RDONLY | O_CLOEXEC), text, capacity);
}

int procfs_open_thread_file(pid_t tid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

void procfs_thread_name(pid_t tid, char *name, size_t capacity) {
    char text[80];
    read_and_close(procfs_open_thread_file(tid, "comm"), text, sizeof text);
    snprintf(name, capacity, "%.*s", *text ? (int)strlen(text) - 1 : 0, text);
}

// Numbered as in proc(5). The second field is a name in brackets, which can hold anything.
static const char *stat_field(const char *text, int number) {
    const char *before = strrchr(text, ')');
    for (int field = 2; before && field < number; field++) before = strchr(before + 1, ' ');
    return before ? before + 1 : "";
}

char procfs_thread_state(pid_t tid) {
    char text[256];
    read_and_close(procfs_open_thread_file(tid, "stat"), text, sizeof text);
    return *stat_field(text, 3);
}

bool procfs_is_traced(void) {
    char text[1024];
    procfs_read_text("/proc/self/status", text, sizeof text);
    return strstr(text, "\nTracerPid:") && !strstr(text, "\nTracerPid:\t0");
}

long procfs_seccomp_filter_count(void) {
    static const char label[] = "\nSeccomp_filters:";
    char text[4096];
    procfs_read_text("/proc/thread-self/status", text, sizeof text);
    const char *line = strstr(text, label);
    return line ? strtol(line + strlen(label), NULL, 10) : 0;
}

// The main thread counts until the process ends, as a zombie.
bool procfs_caller_is_left_over(int *status) {
    enum { STATE = 3, THREAD_COUNT = 20, EXIT_CODE = 52 };
    if (procfs_thread_count() != 2) return false;
    char text[2048];
    procfs_read_text("/proc/self/stat", text, sizeof text);
    *status = (int)strtol(stat_field(text, EXIT_CODE), NULL, 10);
    return *stat_field(text, STATE) == 'Z' && strtol(stat_field(text, THREAD_COUNT), NULL, 10) == 2;
}

static bool set_has(const char *status, const char *label, int signal) {
    const char *line = strstr(status, label);
    return line && strtoull(line + strlen(label), NULL, 16) >> (signal - 1) & 1;
}

bool procfs_thread_holds_back(pid_t tid, int signal) {
    char text[4096];
    read_and_close(procfs_open_thread_file(tid, "status"), text, sizeof text);
    return set_has(text, "\nSigPnd:", signal) && set_has(text, "\nSigBlk:", signal);
}

#endif
