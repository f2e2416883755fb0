#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/doorbell.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "sampler/kernel.h"

static long open_pipe(const char *path, long access) {
    return syscall(SYS_openat, (long)AT_FDCWD, path, access | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
}

// Opening a named pipe only to write fails if it has no reader. Opening it to read as well rules
// out SIGPIPE.
bool doorbell_ring(const char *file) {
    static const char name[] = ".parts/0.run";
    char path[strlen(file) + sizeof name];
    memcpy(stpcpy(path, file), name, sizeof name);
    long probe = open_pipe(path, O_WRONLY);
    if (probe < 0) return false;
    syscall(SYS_close, probe);
    long fd = open_pipe(path, O_RDWR);
    if (fd < 0) return false;
    bool has_rung = syscall(SYS_write, fd, "!", 1L) == 1;
    syscall(SYS_close, fd);
    return has_rung;
}

#endif
