#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/roots.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "sampler/kernel.h"

// Files of /proc call themselves regular, but have no size.
int reopen_regular_file(int handle) {
    if (handle < 0) return -1;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
    struct stat file;
    bool is_regular = fstat(handle, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > 0;
    int fd = is_regular ? open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    close(handle);
    return fd;
}

// openat2 came with Linux 5.6, so the headers may not know it.
static int resolve_in_root(int root_fd, const char *path) {
    enum { OPENAT2 = 437, NO_MAGICLINKS = 0x02, IN_ROOT = 0x10 };
    struct {
        uint64_t flags, mode, resolve;
    } how = {O_PATH | O_CLOEXEC, 0, IN_ROOT | NO_MAGICLINKS};
    return (int)syscall(OPENAT2, (long)root_fd, path, &how, sizeof how);
}

// The kernel's own names for files have neither links nor `..`.
static int resolve_without_links(int root_fd, const char *path) {
    char names[PATH_MAX], *rest;
    snprintf(names, sizeof names, "%s", path);
    int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
    for (char *name = strtok_r(names, "/", &rest); name && fd >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        int folder = fd;
        fd = strcmp(name, "..") == 0 ? -1 : openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        close(folder);
    }
    return fd;
}

static int resolve(const char *root, const char *path) {
    int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0) return -1;
    int handle = resolve_in_root(root_fd, path);
    if (handle < 0 && errno != ENOENT) handle = resolve_without_links(root_fd, path);
    close(root_fd);
    return handle;
}

int root_open_file(const char *root, const char *path) {
    return reopen_regular_file(resolve(root, path));
}

int root_open_entry(const char *root, const char *folder, const char *name) {
    int folder_fd = resolve(root, folder);
    if (folder_fd < 0) return -1;
    int handle = openat(folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    close(folder_fd);
    return reopen_regular_file(handle);
}

#endif
