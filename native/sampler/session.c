#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/session.h"

#include <errno.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "engines/engines.h"
#include "sampler/collector.h"
#include "sampler/credentials.h"
#include "sampler/hooks.h"
#include "sampler/kernel.h"
#include "sampler/output.h"
#include "sampler/pages.h"
#include "sampler/procfs.h"
#include "sampler/shortfalls.h"
#include "sampler/signals.h"
#include "sampler/threads.h"
#include "sampler/writer_thread.h"

// How far behind the file can be, and how long a thread can go unfound.
static const uint64_t round_ns = 250 * NS_PER_MS;

typedef struct {
    Modules modules;
    Recording recording;
} Tables;

static struct {
    _Atomic pid_t pid; // zero while there is no session
    Options options;
    Origin origin;
    Tables *tables;
    atomic_int endings; // threads that are about to exit or exec
    atomic_bool is_stopping;
    // The rest is the writer's.
    bool has_output, has_content;
} session;

static const char *process_name(void) {
    return session.tables->recording.subject.process_name;
}

static void report_failure(const char *what, int error) {
    char message[200];
    snprintf(message, sizeof message, "the recording of %s %s: %s", process_name(), what,
             strerror(error));
    output_log(message);
    Recording *recording = &session.tables->recording;
    if (recording->file.size)
        recording_give_up(recording, output_descriptor(), message);
    else
        output_delete();
}

static bool open_output(void) {
    int error = output_open(&session.options, session.origin.may_be_part);
    if (error && error != ECANCELED) report_failure("could not be created", error);
    return session.has_output = !error;
}

// Returns whether there was anything.
static bool gather(bool is_ending) {
    Recording *recording = &session.tables->recording;
    size_t size_before = recording->events.size;
    signals_reclaim();
    threads_review(writer_thread_cpu_ns(), is_ending);
    modules_forget_strays(&session.tables->modules);
    engines_gather(recording, is_ending);
    collector_drain(recording);
    shortfalls_drain(recording, output_log);
    return recording->events.size > size_before;
}

static bool write_out(bool is_ending) {
    Recording *recording = &session.tables->recording;
    session.has_content |= gather(is_ending);
    // Most children of a shell or of make end or exec long before their first sample.
    if (is_ending && output_is_part() && !session.has_content && !recording_has_news(recording)) {
        output_delete();
        recording_forget_file(recording);
        return true;
    }
    if (!is_ending && !recording_has_news(recording)) return true;
    int fd = output_descriptor();
    int error = fd < 0 ? errno : recording_flush(recording, fd);
    if (error) report_failure("ends early, since it could not be written", error);
    return !error;
}

// The program's last thread can end past libc: by a raw system call, or killed by a seccomp filter.
// The writer would then keep the process alive, and deaf to signals.
static void exit_if_left_over(void) {
    int status;
    if (!procfs_caller_is_left_over(&status)) return;
    if (session.has_output) write_out(true);
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

static uint64_t writer_round(void) {
    exit_if_left_over();
    uint64_t now = now_ns(), until = session.options.until_ns;
    credentials_adopt();
    if (session.has_output || open_output()) {
        bool is_orphan = output_run_is_over();
        if (is_orphan)
            add_warning("%s outlived the command, and is recorded only so far", process_name());
        bool is_over = is_orphan || session.is_stopping || now >= until;
        if (write_out(is_over || session.endings) && !is_over)
            return now + round_ns < until ? now + round_ns : until;
    }
    engines_stop();
    threads_stop();
    output_close();
    return 0;
}

// These would take the writer for the program's own, and kill a process that forks beside it.
extern void __tsan_init(void) __attribute__((weak)), __msan_init(void) __attribute__((weak));

static void start_writer(void) {
    const char *obstacle = "it runs under ThreadSanitizer or MemorySanitizer";
    if (!__tsan_init && !__msan_init) {
        if (writer_thread_start(&(WriterJob){real_pthread_create, writer_round, engines_tick}))
            return;
        obstacle = "it cannot start a thread";
    }
    // Writing from this thread would get the program a SIGXFSZ if it reached the limit.
    struct rlimit size;
    bool may_write = getrlimit(RLIMIT_FSIZE, &size) == 0 && size.rlim_cur == RLIM_INFINITY;
    if (may_write && (session.has_output || open_output())) {
        add_warning("%s is not recorded from here on: %s", process_name(), obstacle);
        write_out(true);
    }
    engines_stop();
    threads_stop();
    output_close();
}

bool session_take_signal(const siginfo_t *info, const ucontext_t *context) {
    return threads_take_signal(info, context);
}

// libc exits when its last thread ends, so the writer must not be left over.
static void on_last_thread_exit(bool others_remain) {
    if (!session_is_here()) return;
    if (others_remain) add_warning("the recording of %s ends with its main thread", process_name());
    session_stop();
}

static bool create_tables(void) {
    Tables *tables = session.tables = pages_allocate(sizeof *tables);
    if (!tables) return false;
    tables->modules.program_headers = getauxval(AT_PHDR);
    tables->modules.program_header_count = getauxval(AT_PHNUM);

    const Options *options = &session.options;
    Recording *recording = &tables->recording;
    recording->subject = (Subject){.pid = getpid(),
                                   .parent_pid = getppid(),
                                   .settings = engines_new_settings(),
                                   .depth = options->depth,
                                   .chunk_size = options->chunk_size,
                                   .modules = &tables->modules,
                                   .warn = add_warning};
    syscall(SYS_prctl, (long)PR_GET_NAME, recording->subject.process_name);
    recording->libraries.proc_folder = "/proc/thread-self";
    recording->libraries.vdso_start = getauxval(AT_SYSINFO_EHDR);
    recording->libraries.vdso = own_memory(recording->libraries.vdso_start);
    recording_start(recording);
    return true;
}

static void free_tables(void) {
    collector_close();
    recording_free(&session.tables->recording);
    pages_free(session.tables, sizeof *session.tables);
}

// With the hooks already in place.
static bool begin(Origin origin) {
    if (now_ns() >= session.options.until_ns || !create_tables()) return false;
    session.origin = origin;
    session.endings = 0;
    session.is_stopping = session.has_output = session.has_content = false;
    shortfalls_reset();
    Target target = {own_memory(0), &session.tables->modules};
    if (collector_open(&target, session.options.depth, sampler_image_start(), writer_thread_nudge))
        start_writer();
    if (!writer_thread_is_running()) {
        writer_thread_stop();
        free_tables();
        return false;
    }
    signals_borrow(&(SignalClient){real_sigaction, session_take_signal, threads_change_signal});
    threads_start(signals_sampling_signal(), origin.counted_cpu_ns, on_last_thread_exit);
    engines_start(&session.options);
    session.pid = getpid();
    return true;
}

bool session_start(const Options *options, Origin origin) {
    if (session_is_here()) return false;
    session.options = *options;
    bool is_fully_hooked = hooks_install(options), has_other_threads = procfs_thread_count() > 1;
    if (!begin(origin)) {
        hooks_remove();
        return false;
    }
    if (!is_fully_hooked)
        add_warning("%s could not be hooked, so threads and children may be missing",
                    process_name());
    if (has_other_threads) writer_thread_await_round(); // which finds them
    return true;
}

void session_stop(void) {
    if (!session_is_here() || atomic_exchange(&session.is_stopping, true)) return;
    writer_thread_stop();
    engines_stop();
    threads_stop();
    session.pid = 0;
    signals_return();
    hooks_remove();
    free_tables();
}

bool session_is_here(void) {
    return session.pid && session.pid == getpid();
}

const Options *session_options(void) {
    return &session.options;
}

void session_prepare_end(void) {
    if (!session_is_here()) return;
    int saved_errno = errno;
    session.endings++;
    writer_thread_await_round();
    errno = saved_errno;
}

void session_go_on(void) {
    if (session_is_here()) session.endings--;
}

// The parent's tables were not inherited, so there is nothing to free.
void session_restart_in_child(void) {
    bool parent_records = writer_thread_is_running();
    session.pid = 0;
    engines_forget();
    threads_forget();
    writer_thread_forget();
    output_close();
    if (!parent_records || !session.options.follows_children || !begin((Origin){true, 0}))
        signals_return();
}

void session_share_credentials(void) {
    int saved_errno = errno;
    if (session_is_here() && credentials_offer(writer_thread_id())) writer_thread_await_round();
    errno = saved_errno;
}

int session_without_writer(int (*call)(int, int), int first, int second) {
    bool was_running = writer_thread_is_running();
    writer_thread_stop();
    int result = call(first, second), saved_errno = errno;
    if (was_running) start_writer();
    errno = saved_errno;
    return result;
}

#endif
