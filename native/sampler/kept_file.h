// A file that is known by its inode, not by its descriptor: the writer's descriptors go when it
// steps aside, and where it shares the program's, the program may close or reuse them.
// Not for signal handlers.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

typedef struct {
    void (*on_open)(int fd); // takes its locks, each time
    bool exists;
    int fd, flags;
    struct stat status; // as of the last `kept_descriptor`
    char path[PATH_MAX];
} KeptFile;

// Opens `file->path`, and returns zero or an errno. Only its owner can read a new file.
int kept_open(KeptFile *file, int flags, int first_flags);
// Reopens it if need be; else -1 and errno.
int kept_descriptor(KeptFile *file);
void kept_close(KeptFile *file);

// Locks on bytes of a file, which need not exist. They belong to the open file, and never wait.
// `type` is F_RDLCK, F_WRLCK or F_UNLCK, and a `count` of zero means all from `first` on.
bool lock_bytes(int fd, int type, off_t first, off_t count);
bool are_bytes_locked(int fd, off_t first, off_t count);
