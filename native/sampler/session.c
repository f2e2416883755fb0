#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/session.h"

#include <errno.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "engines/engines.h"
#include "sampler/collector.h"
#include "sampler/crashes.h"
#include "sampler/credentials.h"
#include "sampler/hooks.h"
#include "sampler/journal.h"
#include "sampler/kernel.h"
#include "sampler/pages.h"
#include "sampler/process_lock.h"
#include "sampler/procfs.h"
#include "sampler/run.h"
#include "sampler/shortfalls.h"
#include "sampler/signals.h"
#include "sampler/threads.h"
#include "sampler/writer_thread.h"
#include "unwind/file_tables.h"

typedef struct {
    Modules modules;
    Recording recording;
} Tables;

static struct {
    _Atomic pid_t pid;         // zero while there is no session
    pid_t last_pid;            // whose threads the parts know of
    _Atomic pid_t guarded_pid; // while only the hooks for signals are left in place
    Options options;
    Origin origin;
    Tables *tables;
    bool is_main_thread_hooked;
    atomic_int endings; // threads that are about to exit or exec
    atomic_bool is_exiting, has_children;
    _Atomic JournalStep stop; // JOURNAL_GOES_ON until it is asked to
} session;

static ProcessLock changing;

static const char *process_name(void) {
    return session.tables->recording.subject.process_name;
}

static void gather(Recording *recording, bool is_ending) {
    signals_reclaim();
    threads_review(writer_thread_cpu_ns(), is_ending);
    modules_forget_strays(&session.tables->modules);
    Memory memory = own_memory(0);
    file_tables_update(&session.tables->modules, &memory, recording->libraries.proc_folder);
    engines_gather(recording, is_ending);
    collector_drain(recording);
    engines_follow_up(recording);
    shortfalls_drain(recording, run_log);
}

static bool is_whole_run(void) {
    return !session.options.follows_children ||
           (session.origin.creates_run && !session.has_children);
}

static JournalStep next_step(void) {
    if (session.stop) return session.stop;
    if (session.is_exiting && is_whole_run()) return JOURNAL_ENDS_RUN;
    return session.endings ? JOURNAL_MAY_END : JOURNAL_GOES_ON;
}

// The program's last thread can end past libc: by a raw system call, or killed by a seccomp filter.
// The writer would then keep the process alive, and deaf to signals.
static void exit_if_left_over(void) {
    // Far cheaper than asking /proc, and the clock of a main thread that has ended stands still.
    static uint64_t main_cpu_ns;
    uint64_t before_ns = main_cpu_ns;
    main_cpu_ns = clock_ns(thread_cpu_clock(getpid()));
    int status;
    if (main_cpu_ns != before_ns || !procfs_caller_is_left_over(&status)) return;
    journal_round(is_whole_run() ? JOURNAL_ENDS_RUN : JOURNAL_MAY_END);
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

static void stop_sampling(void) {
    engines_stop();
    threads_stop();
}

static uint64_t writer_round(void) {
    exit_if_left_over();
    credentials_adopt();
    uint64_t next_ns = journal_round(next_step());
    if (!next_ns) stop_sampling();
    return next_ns;
}

// These would take the writer for the program's own, and kill a process that forks beside it.
extern void __tsan_init(void) __attribute__((weak)), __msan_init(void) __attribute__((weak));

static bool start_writer(Failure *failure) {
    const char *obstacle = "it runs under ThreadSanitizer or MemorySanitizer";
    if (!__tsan_init && !__msan_init) {
        if (writer_thread_start(&(WriterJob){real_pthread_create, writer_round, engines_tick}))
            return true;
        obstacle = "it cannot start a thread";
    }
    fail(failure, ENOTSUP, "%s is not recorded from here on: %s", process_name(), obstacle);
    // Writing from this thread would get the program a SIGXFSZ if it reached the limit.
    struct rlimit size;
    if (getrlimit(RLIMIT_FSIZE, &size) == 0 && size.rlim_cur == RLIM_INFINITY) {
        add_warning("%s", failure->message);
        journal_round(session.options.follows_children ? JOURNAL_STOPS : JOURNAL_STOPS_RUN);
    }
    stop_sampling();
    return false;
}

bool session_take_signal(const siginfo_t *info, const ucontext_t *context) {
    return threads_take_signal(info, context);
}

// The link goes with the main thread.
static bool is_main_thread_alive(void) {
    char start;
    return readlink("/proc/self/exe", &start, 1) == 1;
}

// libc exits when its last thread ends, so the writer must not be left over.
static void on_last_thread_exit(bool others_remain) {
    if (!session_is_here()) return;
    // The thread that started the recording may end long before the main thread.
    if (!session.is_main_thread_hooked && current_tid() != getpid() && is_main_thread_alive())
        return;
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
    read_own_name(recording->subject.process_name);
    recording->libraries.proc_folder = "/proc/thread-self";
    recording->libraries.vdso_start = getauxval(AT_SYSINFO_EHDR);
    recording->libraries.vdso = own_memory(recording->libraries.vdso_start);
    recording_start(recording);
    return true;
}

static void free_tables(void) {
    collector_close();
    file_tables_free(&session.tables->modules);
    recording_free(&session.tables->recording);
    pages_free(session.tables, sizeof *session.tables);
}

static bool start_writing(Failure *failure) {
    const Origin *origin = &session.origin;
    journal_begin(&(JournalPlan){&session.tables->recording, &session.options, origin->creates_run,
                                 origin->may_be_part, gather, collector_pause});
    Target target = {own_memory(0), &session.tables->modules};
    if (!collector_open(&target, session.options.depth, sampler_image_start(), writer_thread_nudge))
        return fail(failure, ENOMEM, "there is not enough memory to record");
    if (!start_writer(failure)) return false;
    if (writer_thread_is_running()) return true;
    writer_thread_stop();
    *failure = *journal_failure();
    return failure->code ? false : fail(failure, ECANCELED, "the recording was over at once");
}

// With the hooks already in place.
static bool begin(Origin origin, Failure *failure) {
    if (!origin.creates_run && now_ns() >= session.options.until_ns)
        return fail(failure, ECANCELED, "the recording is over");
    if (!create_tables()) return fail(failure, ENOMEM, "there is not enough memory to record");
    session.origin = origin;
    session.last_pid = getpid();
    session.is_main_thread_hooked = current_tid() == getpid();
    session.endings = 0;
    session.is_exiting = session.has_children = false;
    session.stop = JOURNAL_GOES_ON;
    shortfalls_reset();
    if (!start_writing(failure)) {
        free_tables();
        return false;
    }
    crashes_start();
    signals_borrow(&(SignalClient){real_sigaction, session_take_signal, threads_change_signal},
                   (int)session.options.signal);
    threads_start(signals_sampling_signal(), origin.counted_cpu_ns, on_last_thread_exit);
    engines_start(&session.options);
    session.pid = getpid();
    // A short duration can end the writer before there is anything for it to stop.
    if (!writer_thread_is_running()) stop_sampling();
    return true;
}

// The parent's tables were not inherited, so there is nothing to free.
static void forget_parent(void) {
    session.pid = session.last_pid = 0;
    engines_forget();
    threads_forget();
    writer_thread_forget();
    journal_forget();
}

static void return_signals(void) {
    crashes_stop();
    signals_return();
}

// A trap cannot be called off, so SIGTRAP's action must stay out of the program's reach.
static void remove_hooks(void) {
    hooks_remove();
    session.guarded_pid = signals_is_borrowed(SIGTRAP) ? getpid() : 0;
    if (session.guarded_pid) patch_apply(&signal_hooks, 1);
}

static void end(JournalStep step) {
    session.stop = step;
    writer_thread_stop();
    stop_sampling();
    session.pid = 0;
    return_signals();
    remove_hooks();
    free_tables();
}

static bool start(const Options *options, Origin origin, Failure *failure) {
    if (session_is_here() && writer_thread_is_running())
        return fail(failure, EALREADY, "this process is already being recorded, to %s",
                    session.options.file);
    if (session_is_here()) end(JOURNAL_STOPS);
    // It was forked where no hook saw it.
    if (session.last_pid && session.last_pid != getpid()) {
        forget_parent();
        return_signals();
    }
    session.options = *options;
    if (session.guarded_pid) hooks_remove();
    bool is_fully_hooked = hooks_install(options), has_other_threads = procfs_thread_count() > 1;
    if (!begin(origin, failure)) {
        remove_hooks();
        return false;
    }
    if (!is_fully_hooked)
        add_warning("%s could not be hooked, so threads and children may be missing",
                    process_name());
    // It finds the threads, and writes the engines' settings.
    if (has_other_threads || origin.creates_run) writer_thread_await_round();
    return true;
}

bool session_start(const Options *options, Origin origin, Failure *failure) {
    process_lock(&changing);
    bool is_started = start(options, origin, failure);
    if (is_started && origin.on_start) origin.on_start(&session.options);
    process_unlock(&changing);
    return is_started;
}

void session_stop(void) {
    process_lock(&changing);
    if (session_is_here()) end(is_whole_run() ? JOURNAL_STOPS_RUN : JOURNAL_STOPS);
    process_unlock(&changing);
}

static bool fail_for_lack_of_session(Failure *failure) {
    return fail(failure, ESRCH, "this process is not being recorded");
}

bool session_finish(Failure *failure) {
    process_lock(&changing);
    if (session_is_here()) {
        end(session.origin.creates_run ? JOURNAL_STOPS_RUN : JOURNAL_STOPS);
        *failure = *journal_failure();
    } else {
        fail_for_lack_of_session(failure);
    }
    process_unlock(&changing);
    return !failure->code;
}

static bool dump(const char *path, Failure *failure) {
    if (!session_is_here()) return fail_for_lack_of_session(failure);
    DumpRequest request = {.path = path};
    journal_ask_for_dump(&request);
    while (journal_is_dump_pending() && writer_thread_is_running()) writer_thread_await_round();
    *failure = request.failure;
    if (!journal_is_dump_pending()) return !failure->code;
    journal_ask_for_dump(NULL);
    return fail(failure, ESRCH, "the recording has ended; all of it is in %s",
                session.options.file);
}

bool session_dump(const char *path, Failure *failure) {
    process_lock(&changing);
    bool is_dumped = dump(path, failure);
    process_unlock(&changing);
    return is_dumped;
}

bool session_is_here(void) {
    return session.pid && session.pid == getpid();
}

bool session_guards_trap(void) {
    return session.guarded_pid && session.guarded_pid == getpid();
}

const Options *session_options(void) {
    return &session.options;
}

void session_prepare_end(void) {
    if (!session_is_here()) return;
    int saved_errno = errno;
    crashes_let_finish();
    session.endings++;
    writer_thread_await_round();
    errno = saved_errno;
}

void session_prepare_exit(void) {
    if (session_is_here()) session.is_exiting = true;
    session_prepare_end();
}

void session_go_on(void) {
    if (session_is_here()) session.endings--;
}

void session_expect_child(void) {
    session.has_children = true;
}

void session_restart_in_child(void) {
    bool parent_records = writer_thread_is_running() && !session.stop;
    forget_parent();
    Failure unsaid;
    if (!parent_records || !session.options.follows_children ||
        !begin((Origin){.may_be_part = true}, &unsaid))
        return_signals();
}

void session_end_main_thread(void) {
    if (!session.is_main_thread_hooked) on_last_thread_exit(procfs_thread_count() > 2);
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
    if (was_running) start_writer(&(Failure){0});
    errno = saved_errno;
    return result;
}

#endif
