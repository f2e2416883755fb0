#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/kept_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool is_open(KeptFile *file) {
    struct stat now;
    if (!file->exists || fstat(file->fd, &now) != 0 || now.st_dev != file->status.st_dev ||
        now.st_ino != file->status.st_ino)
        return false;
    file->status = now;
    return true;
}

// Out of the way of programs that count on low numbers, and of whatever is written to stderr.
static int open_high(const KeptFile *file, int more_flags) {
    enum { HIGH_DESCRIPTOR = 200 };
    int low = open(file->path, file->flags | more_flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int high = low < 0 ? -1 : fcntl(low, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high >= 0) close(low);
    int fd = high >= 0 ? high : low;
    if (fd >= 0) file->on_open(fd);
    return fd;
}

int kept_open(KeptFile *file, int flags, int first_flags) {
    file->flags = flags;
    file->fd = open_high(file, first_flags);
    file->exists = file->fd >= 0 && fstat(file->fd, &file->status) == 0;
    return file->exists ? 0 : errno;
}

int kept_descriptor(KeptFile *file) {
    if (is_open(file)) return file->fd;
    errno = ENOENT;
    file->fd = file->exists ? open_high(file, 0) : -1;
    if (file->fd < 0 || is_open(file)) return file->fd;
    close(file->fd);
    errno = ESTALE;
    return file->fd = -1;
}

void kept_close(KeptFile *file) {
    if (is_open(file)) close(file->fd);
    file->exists = false;
}

bool lock_bytes(int fd, int type, off_t first, off_t count) {
    struct flock lock = {.l_type = (short)type, .l_start = first, .l_len = count};
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

bool are_bytes_locked(int fd, off_t first, off_t count) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = first, .l_len = count};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

#endif
