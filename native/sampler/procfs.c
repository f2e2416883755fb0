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

// Empty if it cannot be read.
static void read_text(const char *path, char *text, size_t capacity) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, capacity - 1);
    if (fd >= 0) close(fd);
    text[size > 0 ? size : 0] = 0;
}

// Numbered as in proc(5). The second field is a name in brackets, which can hold anything.
static const char *stat_field(const char *text, int number) {
    const char *before = strrchr(text, ')');
    for (int field = 2; before && field < number; field++) before = strchr(before + 1, ' ');
    return before ? before + 1 : "";
}

// The main thread counts until the process ends, as a zombie.
bool procfs_caller_is_left_over(int *status) {
    enum { STATE = 3, THREAD_COUNT = 20, EXIT_CODE = 52 };
    if (procfs_thread_count() != 2) return false;
    char text[2048];
    read_text("/proc/self/stat", text, sizeof text);
    *status = (int)strtol(stat_field(text, EXIT_CODE), NULL, 10);
    return *stat_field(text, STATE) == 'Z' && strtol(stat_field(text, THREAD_COUNT), NULL, 10) == 2;
}

static bool set_has(const char *status, const char *label, int signal) {
    const char *line = strstr(status, label);
    return line && strtoull(line + strlen(label), NULL, 16) >> (signal - 1) & 1;
}

bool procfs_thread_holds_back(pid_t tid, int signal) {
    char path[48], text[4096];
    snprintf(path, sizeof path, "/proc/self/task/%d/status", tid);
    read_text(path, text, sizeof text);
    return set_has(text, "\nSigPnd:", signal) && set_has(text, "\nSigBlk:", signal);
}

#endif
