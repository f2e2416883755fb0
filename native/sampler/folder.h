// Lists a folder, without malloc. Not for signal handlers.
#pragma once

#include <dirent.h>
#include <string.h>

#include "sampler/kernel.h"

// Calls `visit` for each name that starts with a digit and ends in `suffix`, as a run's files do.
static inline void each_run_file(int folder, const char *suffix,
                                 void (*visit)(int folder, const char *name, void *context),
                                 void *context) {
    struct dirent64 entries[32];
    lseek(folder, 0, SEEK_SET);
    for (long size; (size = syscall(SYS_getdents64, (long)folder, entries, sizeof entries)) > 0;)
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)((char *)entries + at);
            const char *name = entry->d_name, *dot = strrchr(name, '.');
            if (*name >= '0' && *name <= '9' && dot && strcmp(dot, suffix) == 0)
                visit(folder, name, context);
            at += entry->d_reclen;
        }
}
