#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/writer_thread.h"

#include <sched.h>
#include <sys/prctl.h>

#include "sampler/kernel.h"
#include "sampler/procfs.h"

// A hung file system must not keep the program from exiting.
static const uint64_t patience_ns = 10 * NS_PER_SECOND;

static struct {
    WriterJob job;
    pthread_t thread;
    pid_t tid;
    bool is_joinable;
    atomic_bool is_running, should_stop;
    atomic_uint asked, served; // numbers of requests for a round
    atomic_uint wakes;
    uint64_t earlier_cpu_ns;
} writer;

static void close_unless(int fd, int folder_fd) {
    if (fd != folder_fd) close(fd);
}

// If the system allows neither way, the table stays shared.
static void leave_descriptor_table(void) {
    if (syscall(CLOSE_RANGE_CALL, 0L, (long)UINT32_MAX, (long)CLOSE_RANGE_AND_UNSHARE) == 0) return;
    // Copies that could not be listed, and so not closed, would hold the program's pipes open.
    static const char folder[] = "/proc/thread-self/fd";
    if (access(folder, R_OK) == 0 && syscall(SYS_unshare, (long)CLONE_FILES) == 0)
        procfs_each_number(folder, close_unless);
}

static void tick_until(uint64_t round_ns, unsigned request) {
    for (;;) {
        unsigned wakes = writer.wakes;
        uint64_t tick_ns = writer.job.tick();
        if (writer.asked != request || now_ns() >= round_ns) return;
        futex_wait(&writer.wakes, wakes, tick_ns < round_ns ? tick_ns : round_ns);
    }
}

static void *run(void *unused) {
    writer.tid = current_tid();
    syscall(SYS_prctl, (long)PR_SET_NAME, "jfrtool");
    leave_descriptor_table();
    while (writer.is_running) {
        unsigned request = writer.asked;
        bool is_last = writer.should_stop;
        uint64_t next_ns = writer.job.round();
        if (is_last || !next_ns) {
            writer.earlier_cpu_ns = writer_thread_cpu_ns();
            writer.is_running = false;
        }
        writer.served = request;
        futex_wake(&writer.served);
        if (writer.is_running) tick_until(next_ns, request);
    }
    return unused;
}

static void await(unsigned request) {
    uint64_t deadline_ns = now_ns() + patience_ns;
    for (;;) {
        unsigned served = writer.served;
        uint64_t now = now_ns();
        if ((int)(served - request) >= 0 || !writer.is_running || now >= deadline_ns) return;
        // In slices, since a writer that ends by itself may leave `served` as it is.
        futex_wait(&writer.served, served, now + 50 * NS_PER_MS);
    }
}

// Larger than the default, all of which the program's thread-local variables can take up. And odd,
// so that in a forked child libc reuses the parent's writer's stack: the other threads' stacks are
// free to it as well, but the program may still read them.
static size_t stack_size(const pthread_attr_t *defaults) {
    enum { ODD_HEADROOM = 67 << 12 };
    static size_t size;
    if (!size && pthread_attr_getstacksize(defaults, &size) == 0) size += ODD_HEADROOM;
    return size;
}

static int create_thread(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size(&attributes));
    sigset_t mask;
    block_all_signals(&mask);
    int error = writer.job.create(&writer.thread, &attributes, run, NULL);
    change_signal_mask(SIG_SETMASK, &mask, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

bool writer_thread_start(const WriterJob *job) {
    writer.job = *job;
    writer.should_stop = false;
    writer.is_running = true;
    unsigned request = ++writer.asked;
    int error = create_thread();
    writer.is_joinable = !error;
    if (error) writer.is_running = false;
    await(request);
    return !error;
}

void writer_thread_stop(void) {
    if (!writer.is_joinable) return;
    writer.is_joinable = false;
    writer.should_stop = true;
    writer_thread_nudge();
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_join(writer.thread, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    uint64_t deadline_ns = now_ns() + NS_PER_SECOND;
    while (syscall(SYS_tgkill, getpid(), writer.tid, 0) == 0 && now_ns() < deadline_ns)
        sched_yield();
}

void writer_thread_forget(void) {
    writer.is_running = writer.is_joinable = false;
    writer.earlier_cpu_ns = 0;
}

bool writer_thread_is_running(void) {
    return writer.is_running;
}

pid_t writer_thread_id(void) {
    return writer.tid;
}

void writer_thread_nudge(void) {
    writer.asked++;
    writer_thread_wake();
}

void writer_thread_wake(void) {
    writer.wakes++;
    futex_wake(&writer.wakes);
}

void writer_thread_await_round(void) {
    if (current_tid() == writer.tid) return; // a sanitizer may abort in any thread
    unsigned request = ++writer.asked;
    writer_thread_wake();
    await(request);
}

uint64_t writer_thread_cpu_ns(void) {
    return writer.earlier_cpu_ns + clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

#endif
