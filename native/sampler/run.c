#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/run.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/uio.h>

#include "sampler/folder.h"
#include "sampler/kept_file.h"

#define RUN_MAGIC "jfrrun1\n"

enum { LEDGER_BYTE = 0, FIRST_ORDER_BYTE = 1, ORDER_KINDS = 4, LONGEST_LOG = 32 << 10 };

static void lock_folder(int fd) {
    flock(fd, LOCK_SH | LOCK_NB);
}

static void lock_file(int fd);

static struct {
    KeptFile folder, file;
    RunState state;     // as last read
    uint64_t confirmed; // the number of an order
} run = {.folder.on_open = lock_folder, .file.on_open = lock_file};

static void lock_file(int fd) {
    lock_bytes(fd, F_RDLCK, (off_t)(FIRST_ORDER_BYTE + run.confirmed), 1);
}

static void name_files(const Options *options) {
    snprintf(run.folder.path, PATH_MAX, "%s.parts", options->file);
    snprintf(run.file.path, PATH_MAX, "%s.parts/%" PRIu64 ".run", options->file, options->run);
    run.state = (RunState){0};
    run.confirmed = 0;
}

static void count_file(int folder, const char *name, void *count) {
    (void)folder, (void)name;
    ++*(size_t *)count;
}

static void delete_file(int folder, const char *name, void *unused) {
    (void)unused;
    unlinkat(folder, name, 0);
}

// Only what a run puts there, in case the folder is somebody else's.
static void remove_parts(const char *path) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0) return;
    each_run_file(folder, ".jfr", delete_file, NULL);
    each_run_file(folder, ".run", delete_file, NULL);
    close(folder);
    rmdir(path);
}

// Leaves the folder open and locked. A file system that has no locks cannot say no.
static int claim_folder(void) {
    if (mkdir(run.folder.path, S_IRWXU) != 0 && errno != EEXIST) return errno;
    int error = kept_open(&run.folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    if (error) return error;
    if (flock(run.folder.fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return EBUSY;
    return 0;
}

// With the parts that belong to it.
static int move_earlier_aside(const char *file) {
    char old[PATH_MAX], old_parts[PATH_MAX];
    snprintf(old, sizeof old, "%s.old", file);
    snprintf(old_parts, sizeof old_parts, "%s.old.parts", file);
    size_t part_count = 0;
    each_run_file(run.folder.fd, ".run", delete_file, NULL);
    each_run_file(run.folder.fd, ".jfr", count_file, &part_count);
    bool had_file = rename(file, old) == 0;
    if (!had_file && errno != ENOENT) return errno;
    if (had_file || part_count) remove_parts(old_parts);
    if (!part_count) return 0;
    if (rename(run.folder.path, old_parts) != 0) return errno;
    kept_close(&run.folder);
    return claim_folder();
}

static int create_file(const Options *options) {
    struct {
        RunState state;
        char options[OPTIONS_TEXT_SIZE];
    } head = {0};
    memcpy(head.state.magic, RUN_MAGIC, sizeof head.state.magic);
    options_format(options, head.options);
    char *end = strstr(head.options, ",file=");
    *end++ = '\n';
    int error = kept_open(&run.file, O_RDWR, O_CREAT | O_EXCL);
    ssize_t size = end - (char *)&head;
    errno = ENOSPC; // for a short write
    return error || pwrite(run.file.fd, &head, (size_t)size, 0) == size ? error : errno;
}

bool run_create(const Options *options, Failure *failure) {
    name_files(options);
    int error = claim_folder();
    if (!error) error = move_earlier_aside(options->file);
    if (!error) error = create_file(options);
    if (!error) {
        lock_folder(run.folder.fd);
        return true;
    }
    if (error == EBUSY)
        return fail(failure, error,
                    "cannot write %s: another process is recording to it; %%p in the name gives "
                    "each its own file",
                    options->file);
    run_remove();
    return fail(failure, error, "cannot write %s: %s", options->file, strerror(error));
}

int run_join(const Options *options) {
    name_files(options);
    int error = kept_open(&run.file, O_RDWR, 0);
    if (!error) error = kept_open(&run.folder, O_RDONLY | O_DIRECTORY, 0);
    if (error) return error == ENOENT ? ECANCELED : error;
    return run_read_order() == ORDER_STOP || run_is_abandoned() ? ECANCELED : 0;
}

void run_leave(void) {
    // The folder first: whoever waits for the file's locks may claim it next.
    kept_close(&run.folder);
    kept_close(&run.file);
}

static void read_state(void) {
    RunState state;
    if (pread(kept_descriptor(&run.file), &state, sizeof state, 0) != sizeof state) return;
    // Other users must not give orders.
    if (run.file.status.st_mode & (S_IWGRP | S_IWOTH)) state.order = run.state.order;
    run.state = state;
}

Order run_read_order(void) {
    kept_descriptor(&run.folder);
    read_state();
    return (Order)(run.state.order % ORDER_KINDS);
}

bool run_has_new_order(void) {
    return run.state.order / ORDER_KINDS > run.confirmed;
}

void run_confirm_order(void) {
    if (!run_has_new_order()) return;
    uint64_t number = run.confirmed = run.state.order / ORDER_KINDS;
    int fd = kept_descriptor(&run.file);
    lock_file(fd);
    lock_bytes(fd, F_UNLCK, FIRST_ORDER_BYTE, (off_t)number);
}

bool run_is_abandoned(void) {
    if (!run.state.has_recorder || run.state.order % ORDER_KINDS == ORDER_STOP) return false;
    return kept_descriptor(&run.file) < 0 ? errno == ENOENT : run.file.status.st_nlink == 0;
}

void run_stop_others(void) {
    int fd = kept_descriptor(&run.file);
    uint64_t order = (run.state.order / ORDER_KINDS + 1) * ORDER_KINDS + ORDER_STOP;
    if (pwrite(fd, &order, sizeof order, offsetof(RunState, order)) != sizeof order) return;
    uint64_t deadline_ns = now_ns() + 3 * NS_PER_SECOND;
    atomic_uint never = 0;
    while (are_bytes_locked(fd, FIRST_ORDER_BYTE, 0) && now_ns() < deadline_ns)
        futex_wait(&never, 0, now_ns() + 10 * NS_PER_MS);
}

void run_remove(void) {
    if (run.state.has_recorder || !run.folder.exists) return;
    // Once the file is gone, the folder may be that of the next run.
    if (!run.file.exists || unlink(run.file.path) == 0)
        unlinkat(AT_FDCWD, run.folder.path, AT_REMOVEDIR);
}

void run_log(const char *message) {
    int fd = kept_descriptor(&run.file);
    if (fd < 0 || run.file.status.st_size > LONGEST_LOG) return;
    // One appending write, so that the lines of several processes do not mix.
    struct iovec line[] = {{(char *)message, strlen(message)}, {"\n", 1}};
    if (fcntl(fd, F_SETFL, O_APPEND) == 0) syscall(SYS_writev, (long)fd, line, 2L);
    fcntl(fd, F_SETFL, 0);
}

int run_folder(void) {
    return kept_descriptor(&run.folder);
}

void run_read_ledger(Ledger *ledger) {
    read_state();
    *ledger = run.state.ledger;
}

bool run_take_ledger(void) {
    return lock_bytes(kept_descriptor(&run.file), F_WRLCK, LEDGER_BYTE, 1);
}

void run_store_ledger(const Ledger *ledger) {
    int fd = kept_descriptor(&run.file);
    if (pwrite(fd, ledger, sizeof *ledger, offsetof(RunState, ledger)) > 0)
        run.state.ledger = *ledger;
    lock_bytes(fd, F_UNLCK, LEDGER_BYTE, 1);
}

bool run_is_reachable(void) {
    return !*run.folder.path || faccessat(AT_FDCWD, run.folder.path, W_OK | X_OK, AT_EACCESS) == 0;
}

#endif
