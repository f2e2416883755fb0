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

static bool set_has(const char *status, const char *label, int signal) {
    const char *line = strstr(status, label);
    return line && strtoull(line + strlen(label), NULL, 16) >> (signal - 1) & 1;
}

bool procfs_thread_holds_back(pid_t tid, int signal) {
    char text[4096];
    snprintf(text, sizeof text, "/proc/self/task/%d/status", tid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = 0;
    return set_has(text, "\nSigPnd:", signal) && set_has(text, "\nSigBlk:", signal);
}

#endif
