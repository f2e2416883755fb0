#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>

#include "outside/account.h"
#include "outside/entry_points.h"
#include "sampler/journal.h"
#include "sampler/kernel.h"
#include "sampler/run.h"
#include "sampler/shortfalls.h"
#include "writer/types.h"

// How far behind the file the samples of a sleep may be.
static const uint64_t batch_ns = 400 * NS_PER_MS;
// A thread that takes longer to stop is deep in the kernel or has no CPU, and is served later.
static const uint64_t stop_patience_ns = 10 * NS_PER_MS;
// New threads and the end of the program are looked for at least this often.
static const uint64_t longest_step_ns = 20 * NS_PER_MS;

static struct {
    Options options;
    Books books;
    Account *accounts; // sorted by tid
    size_t count, capacity;
    bool is_paused, has_listed;
    uint64_t step_ns, origin_ns, wall_instants;
    uint64_t first_cpu_ns, cpu_ns; // the process's clock
    uint64_t unwatched_samples;    // counted so far
} observer;

static int compare_tids(const void *one, const void *other) {
    return ((const Account *)one)->task.tid - ((const Account *)other)->task.tid;
}

static Account *find_account(pid_t tid, size_t count) {
    Account key = {.task.tid = tid};
    return count ? bsearch(&key, observer.accounts, count, sizeof key, compare_tids) : NULL;
}

static bool add_if_new(pid_t tid, void *sorted_count) {
    if (find_account(tid, *(size_t *)sorted_count)) return true;
    if (observer.count == observer.capacity) {
        size_t capacity = 2 * observer.capacity + 16;
        Account *accounts = realloc(observer.accounts, capacity * sizeof *accounts);
        if (!accounts) return false;
        observer.accounts = accounts;
        observer.capacity = capacity;
    }
    account_open(&observer.accounts[observer.count++], &observer.books, tid, observer.has_listed);
    return true;
}

static void list_threads(void) {
    size_t known = observer.count;
    process_each_thread(&observer.books.scene->process, add_if_new, &known);
    if (observer.count > known)
        qsort(observer.accounts, observer.count, sizeof(Account), compare_tids);
    observer.has_listed = true;
}

// Until `awaited` has stopped, or with null only those that already have.
static void serve_stops(Account *awaited) {
    uint64_t deadline_ns = awaited ? now_ns() + stop_patience_ns : 0;
    for (Stop stop; (!awaited || awaited->is_stopping) && stop_await(&stop, deadline_ns);) {
        Account *account = find_account(stop.tid, observer.count);
        if (account && account->is_stopping)
            account_take_stop(account, &observer.books, &stop);
        else
            stop_release(&stop);
    }
}

// Each interval has its instant at a random place, so that no rhythm of the program's can hide.
static uint64_t instant_ns(uint64_t interval_ns, uint64_t index) {
    return observer.origin_ns + index * interval_ns +
           scramble(observer.origin_ns + index) % interval_ns;
}

static uint64_t instants_until(uint64_t interval_ns, uint64_t now) {
    uint64_t index = (now - observer.origin_ns) / interval_ns;
    return index + (now >= instant_ns(interval_ns, index));
}

static uint64_t new_wall_instants(void) {
    uint64_t interval_ns = observer.books.wall_interval_ns, before = observer.wall_instants;
    if (interval_ns) observer.wall_instants = instants_until(interval_ns, now_ns());
    return observer.wall_instants - before;
}

static void read_process_clock(void) {
    uint64_t cpu_ns = process_cpu_ns(&observer.books.scene->process);
    if (cpu_ns) observer.cpu_ns = cpu_ns;
}

// False if the thread is gone.
static bool look_at(Account *account, uint64_t instants) {
    // A stop that came while files were in use was released unseen.
    if (account->is_stopping) account->is_stopping = stop_is_pending(account->task.tid);
    bool was_stopping = account->is_stopping;
    if (!account_look(account, &observer.books, instants)) return false;
    // Others may have stopped by now, and must not wait for the end of a long look.
    serve_stops(account->is_stopping && !was_stopping ? account : NULL);
    return true;
}

static void look_again_at(Account *account) {
    nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    look_at(account, 0);
    account->doubted_ns = 0;
}

static void look_at_threads(void) {
    Books *books = &observer.books;
    uint64_t instants = new_wall_instants();
    read_process_clock();
    list_threads();
    for (size_t index = 0; index < observer.count;) {
        Account *account = &observer.accounts[index];
        if (look_at(account, instants)) {
            if (account->doubted_ns) look_again_at(account);
            index++;
        } else {
            account_close(account, books);
            memmove(account, account + 1, (--observer.count - index) * sizeof *account);
        }
    }
}

// Returns when the next look is due. Thousands of threads must not cost more than a fifth of a
// core; a later look counts for more.
static uint64_t look(void) {
    uint64_t start_ns = now_ns(), before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (!observer.is_paused) look_at_threads();
    serve_stops(NULL);
    uint64_t rest_ns = 5 * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
    // Reading a file's symbols is no reason to rest.
    uint64_t most_ns = (observer.count + 10) * NS_PER_MS / 10;
    uint64_t rested_ns = start_ns + (rest_ns < most_ns ? rest_ns : most_ns);
    return instant_ns(observer.step_ns, instants_until(observer.step_ns, rested_ns));
}

static void start_sampling(void) {
    observer.has_listed = false;
    observer.books.seen_cpu_ns = observer.unwatched_samples = 0;
    list_threads();
    observer.first_cpu_ns = observer.cpu_ns = process_cpu_ns(&observer.books.scene->process);
    new_wall_instants();
}

static void stop_sampling(void) {
    while (observer.count) account_close(&observer.accounts[--observer.count], &observer.books);
}

// Whatever the process has used that no known thread has: short threads, and the ends of all.
static void count_unwatched_time(void) {
    const Books *books = &observer.books;
    uint64_t explained_ns = observer.first_cpu_ns + books->seen_cpu_ns;
    if (!books->cpu_interval_ns || observer.cpu_ns <= explained_ns) return;
    uint64_t total = (observer.cpu_ns - explained_ns) / books->cpu_interval_ns;
    if (total <= observer.unwatched_samples) return;
    count_loss(LOSS_UNWATCHED_THREAD, total - observer.unwatched_samples);
    observer.unwatched_samples = total;
}

static void gather(Recording *recording, bool is_ending) {
    uint64_t flushed_ns = now_ns() - (recording->is_awaited ? 0 : batch_ns);
    if (is_ending && !observer.is_paused) read_process_clock();
    if (is_ending) stop_sampling();
    for (size_t index = 0; index < observer.count; index++)
        account_flush(&observer.accounts[index], &observer.books, flushed_ns);
    count_unwatched_time();
    scene_gather(observer.books.scene, run_log);
}

static void on_pause(bool is_paused) {
    observer.is_paused = is_paused;
    (is_paused ? stop_sampling : start_sampling)();
}

// False at SIGTERM.
static bool sleep_until(uint64_t deadline_ns) {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGCHLD);
    uint64_t now = now_ns();
    struct timespec rest = to_timespec(deadline_ns > now ? deadline_ns - now : 0);
    int signal = sigtimedwait(&awaited, NULL, &rest);
    if (signal == SIGCHLD) serve_stops(NULL);
    return signal != SIGTERM;
}

typedef struct {
    JournalStep step;
    uint64_t next_ns;
} Round;

static void take_round(void *context) {
    Round *round = context;
    round->next_ns = journal_round(round->step);
}

static uint64_t write_round(JournalStep step) {
    Round round = {.step = step};
    stop_release_during(take_round, &round);
    return round.next_ns;
}

// Returns whether it ended with the program.
static bool record(void) {
    Scene *scene = observer.books.scene;
    bool has_image = !scene->error;
    uint64_t look_ns = 0, round_ns = write_round(JOURNAL_GOES_ON);
    while (round_ns && has_image && sleep_until(look_ns < round_ns ? look_ns : round_ns)) {
        if (now_ns() >= look_ns && (has_image = process_has_image(&scene->process)))
            look_ns = look();
        if (now_ns() >= round_ns) round_ns = write_round(JOURNAL_GOES_ON);
    }
    if (round_ns) write_round(JOURNAL_STOPS);
    stop_release_all();
    stop_sampling();
    return round_ns && !has_image;
}

static uint64_t interval_of(const char *event) {
    const Options *options = &observer.options;
    for (const EventRequest *each = options->events; each < options->events + options->event_count;
         each++)
        if (strcmp(each->name, event) == 0)
            return each->interval ? each->interval : options->interval_ns;
    return 0;
}

static void describe_number(unsigned type, const char *name, uint64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    settings_add(&observer.books.scene->settings, type, name, text);
}

static void open_books(Books *books) {
    uint64_t cpu_ns = books->cpu_interval_ns = interval_of("cpu");
    uint64_t wall_ns = books->wall_interval_ns = interval_of("wall");
    uint64_t period_ns = !cpu_ns || (wall_ns && wall_ns < cpu_ns) ? wall_ns : cpu_ns;
    books->has_perf = copies_choose(&books->perf, period_ns);
    books->can_stop = stops_are_possible();
    observer.step_ns = period_ns && period_ns < longest_step_ns ? period_ns : longest_step_ns;
    observer.origin_ns = now_ns();

    if (wall_ns) describe_number(TYPE_WALL_CLOCK_SAMPLE, "wall", wall_ns);
    if (!cpu_ns) return;
    Settings *settings = &books->scene->settings;
    settings_add(settings, TYPE_EXECUTION_SAMPLE, "event", "cpu");
    settings_add(settings, TYPE_EXECUTION_SAMPLE, "engine",
                 books->has_perf ? "perf and ptrace" : "ptrace");
    describe_number(TYPE_EXECUTION_SAMPLE, "interval", cpu_ns);
}

// Linux 6.12 and later then give this process a CPU as soon as it wakes, though no greater share.
// So a thread is found where the timer fires, and does not stay stopped while others have their
// turn.
static void ask_for_short_slices(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0L, &attributes, sizeof attributes, 0L) != 0) return;
    attributes.runtime_ns = NS_PER_MS / 2;
    if (attributes.policy == SCHED_OTHER) syscall(SYS_sched_setattr, 0L, &attributes, 0L);
}

// Rounded at random, so that the starts of many short processes add up.
static void count_start(uint64_t unseen_from_ns) {
    uint64_t now = now_ns(), interval_ns = observer.books.cpu_interval_ns;
    if (!interval_ns || unseen_from_ns > now) return;
    uint64_t lost_ns = now - unseen_from_ns;
    if (lost_ns > observer.first_cpu_ns) lost_ns = observer.first_cpu_ns;
    count_loss(LOSS_PROCESS_START, (lost_ns + scramble(now) % interval_ns) / interval_ns);
}

static bool observe(Scene *scene, uint64_t unseen_from_ns, Failure *failure) {
    if (scene->error && scene->error != ESRCH)
        return fail(failure, scene->error, "its memory cannot be read: %s", strerror(scene->error));
    if (!task_clocks_exist())
        return fail(failure, ENOTSUP, "this kernel lacks /proc/PID/schedstat (CONFIG_SCHED_INFO)");
    observer.books.scene = scene;
    ask_for_short_slices();
    open_books(&observer.books);
    start_sampling();
    count_start(unseen_from_ns);
    journal_begin(&(JournalPlan){.recording = &scene->recording,
                                 .options = &observer.options,
                                 .may_be_part = true,
                                 .gather = gather,
                                 .on_pause = on_pause});
    // The journal reports its own failures to the run.
    return !record() || fail(failure, ESRCH, "the program has ended");
}

int jfrtool_observe(int pid, uint64_t start_ticks, const char *name, const char *options,
                    uint64_t unseen_from_ns, Failure *failure) {
    memset(&observer, 0, sizeof observer);
    if (!options_parse(&observer.options, options, true, failure)) return failure->code;
    Scene *scene = scene_open(pid, start_ticks, name, &observer.options);
    if (!scene) {
        fail(failure, ENOMEM, "there is not enough memory");
        return ENOMEM;
    }
    bool is_done = observe(scene, unseen_from_ns, failure);
    free(observer.accounts);
    scene_close(scene);
    return is_done ? 0 : failure->code;
}

#endif
