#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "sampler/kept_file.h"
#include "sampler/kernel.h"
#include "writer/compaction.h"

static void lock_as_writer(int fd) {
    lock_bytes(fd, F_WRLCK, WRITER_BYTE, 1);
}

static struct {
    KeptFile file;
    const Options *options;
    bool is_part;
} output = {.file.on_open = lock_as_writer};

static int create_part(void) {
    output.is_part = true;
    snprintf(output.file.path, PATH_MAX, "%s.parts/%d-%" PRIu64 ".jfr", output.options->file,
             getpid(), now_ns());
    return kept_open(&output.file, O_RDWR, O_CREAT | O_EXCL);
}

int output_open(const Options *options, bool may_be_part) {
    output.options = options;
    output.is_part = false;
    snprintf(output.file.path, PATH_MAX, "%s", options->file);
    int error = kept_open(&output.file, O_RDWR, O_CREAT | O_EXCL);
    if (error == EEXIST) return may_be_part ? create_part() : ECANCELED;
    return error;
}

void output_close(void) {
    kept_close(&output.file);
}

int output_descriptor(void) {
    if (!output.file.exists && create_part() != 0) return -1;
    return kept_descriptor(&output.file);
}

bool output_is_part(void) {
    return output.is_part;
}

void output_delete(void) {
    if (output.file.exists) unlink(output.file.path);
    kept_close(&output.file);
}

static int copy_by_way_of(const char *draft, int source, const char *path) {
    int copy = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (copy < 0) return errno;
    int error = copy_chunks(source, copy);
    if (close(copy) != 0 && !error) error = errno;
    if (!error && rename(draft, path) != 0) error = errno;
    if (error) unlink(draft);
    return error;
}

bool output_copy(const char *path, Failure *failure) {
    int source = output_descriptor(), error = source < 0 ? errno : 0;
    struct stat earlier;
    if (stat(path, &earlier) == 0) {
        const struct stat *own = &output.file.status;
        if (!S_ISREG(earlier.st_mode))
            return fail(failure, EINVAL, "cannot write %s: a dump must be a regular file", path);
        if (earlier.st_dev == own->st_dev && earlier.st_ino == own->st_ino)
            return fail(failure, EINVAL, "cannot write %s: it is the recording itself", path);
    }
    char draft[PATH_MAX + 32];
    snprintf(draft, sizeof draft, "%s.%" PRIu64 ".tmp", path, now_ns());
    if (!error) error = copy_by_way_of(draft, source, path);
    return !error || fail(failure, error, "cannot write %s: %s", path, strerror(error));
}

#endif
