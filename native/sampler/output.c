#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "sampler/kernel.h"

// A file that is known by its inode, not by its descriptor: the writer's descriptors go when it
// steps aside, and where it shares the program's, the program may close or reuse them.
typedef struct {
    bool exists;
    int fd, flags;
    struct stat status;
    char path[PATH_MAX];
} KeptFile;

static struct {
    KeptFile recording, log;
    bool is_part;
    char folder[PATH_MAX - 48];
} output;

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
    if (fd >= 0 && file == &output.log) flock(fd, LOCK_SH | LOCK_NB);
    return fd;
}

static int keep(KeptFile *file, int flags, int first_flags) {
    file->flags = flags;
    file->fd = open_high(file, first_flags);
    file->exists = file->fd >= 0 && fstat(file->fd, &file->status) == 0;
    return file->exists ? 0 : errno;
}

static int descriptor_of(KeptFile *file) {
    if (is_open(file)) return file->fd;
    file->fd = open_high(file, 0);
    if (file->fd < 0 || is_open(file)) return file->fd;
    close(file->fd);
    errno = ESTALE;
    return file->fd = -1;
}

static void let_go(KeptFile *file) {
    if (is_open(file)) close(file->fd);
    file->exists = false;
}

static int create_part(void) {
    output.is_part = true;
    if (!output.log.exists) mkdir(output.folder, S_IRWXU);
    snprintf(output.recording.path, PATH_MAX, "%s/%d-%" PRIu64 ".jfr", output.folder, getpid(),
             now_ns());
    return keep(&output.recording, O_WRONLY, O_CREAT | O_EXCL);
}

static int open_log(uint64_t run) {
    snprintf(output.log.path, PATH_MAX, "%s/%" PRIu64 ".log", output.folder, run);
    int error = keep(&output.log, O_WRONLY | O_APPEND, 0);
    return error == ENOENT || output_run_is_over() ? ECANCELED : error;
}

int output_open(const Options *options, bool may_be_part) {
    output.is_part = false;
    snprintf(output.folder, sizeof output.folder, "%s.parts", options->file);
    int error = options->run ? open_log(options->run) : 0;
    if (error) return error;
    snprintf(output.recording.path, PATH_MAX, "%s", options->file);
    error = keep(&output.recording, O_WRONLY, O_CREAT | O_EXCL);
    if (error == EEXIST) return may_be_part ? create_part() : ECANCELED;
    // So that a full disk can still be reported.
    if (output.log.exists) fallocate(output.log.fd, FALLOC_FL_KEEP_SIZE, 0, 4096);
    return error;
}

void output_close(void) {
    let_go(&output.recording);
    let_go(&output.log);
}

int output_descriptor(void) {
    if (!output.recording.exists && create_part() != 0) return -1;
    return descriptor_of(&output.recording);
}

bool output_is_part(void) {
    return output.is_part;
}

void output_delete(void) {
    if (output.recording.exists) unlink(output.recording.path);
    let_go(&output.recording);
}

void output_log(const char *message) {
    // One write, so that the lines of several processes do not mix.
    struct iovec line[] = {{(char *)message, strlen(message)}, {"\n", 1}};
    if (output.log.exists) syscall(SYS_writev, (long)descriptor_of(&output.log), line, 2L);
}

bool output_run_is_over(void) {
    if (!output.log.exists) return false;
    return descriptor_of(&output.log) < 0 ? errno == ENOENT : output.log.status.st_nlink == 0;
}

bool output_is_reachable(void) {
    return !output.log.flags || faccessat(AT_FDCWD, output.folder, W_OK | X_OK, AT_EACCESS) == 0;
}

#endif
