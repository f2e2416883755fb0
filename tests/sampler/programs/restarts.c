// Uses the C API, loaded late, in a process that already has threads.
#include "scenario.h"

#include <dlfcn.h>

#include "include/jfrtool.h"

BURNER(in_old_thread)
BURNER(in_new_thread)
BURNER(in_between)
BURNER(before_dump)
BURNER(after_dump)

static __typeof__(jfrtool_start) *start;
static __typeof__(jfrtool_stop) *stop;
static __typeof__(jfrtool_dump) *dump;
static pthread_barrier_t turn;

static void *load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    CHECK((start = dlsym(library, "jfrtool_start")) && (stop = dlsym(library, "jfrtool_stop")));
    CHECK((dump = dlsym(library, "jfrtool_dump")));
    return library;
}

static void *work_each_turn(void *unused) {
    for (;;) {
        pthread_barrier_wait(&turn);
        in_old_thread(200);
        pthread_barrier_wait(&turn);
    }
    return unused;
}

static void *work_once(void *unused) {
    in_new_thread(200);
    return unused;
}

// Through the GOT, afresh each time.
FRAME static void *bound_fork(void) {
    return (void *)fork;
}

// Takes the library, and the options of each recording.
SCENARIO(restarts) {
    pthread_barrier_init(&turn, NULL, 2);
    start_thread(work_each_turn, NULL);
    load(*arguments++);
    void *real_fork = bound_fork();
    for (; *arguments; arguments++) {
        CHECK(start(*arguments, NULL) == 0);
        CHECK(bound_fork() != real_fork && dlsym(RTLD_DEFAULT, "fork") == bound_fork());
        pthread_barrier_wait(&turn);
        run_thread(work_once, NULL);
        pthread_barrier_wait(&turn);
        CHECK(stop(NULL) == 0);

        CHECK(bound_fork() == real_fork && dlsym(RTLD_DEFAULT, "fork") == real_fork);
        CHECK(signal(SIGURG, SIG_DFL) == SIG_DFL);
        in_between(50);
    }
}

static void *start_and_leave(void *options) {
    CHECK(start(options, NULL) == 0);
    return NULL;
}

static void *stop_and_leave(void *unused) {
    CHECK(stop(NULL) == 0);
    return unused;
}

SCENARIO(starts_in_a_passing_thread) {
    load(arguments[0]);
    run_thread(start_and_leave, arguments[1]);
    before_dump(200);
    CHECK(dump("dump.jfr", NULL) == 0);
    after_dump(200);
    run_thread(stop_and_leave, NULL);
    in_between(50);
}

static int wakeup[2];
static _Atomic long sleeper;

static void *sleep_until_woken(void *unused) {
    sleeper = syscall(SYS_gettid);
    CHECK(read(wakeup[0], &(char){0}, 1) == 1);
    return unused;
}

static int is_sleeper_reading(void) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%ld/syscall", (long)sleeper);
    FILE *file = fopen(path, "r");
    char text[32] = "";
    if (file && !fgets(text, sizeof text, file)) *text = 0;
    if (file) fclose(file);
    return strncmp(text, "0 ", 2) == 0;
}

// Going to sleep is an event, whose trap comes when the thread wakes.
SCENARIO(resets_the_trap_after_stopping) {
    load(arguments[0]);
    CHECK(pipe(wakeup) == 0);
    for (int each = 0; each < 3; each++) {
        CHECK(start(arguments[1], NULL) == 0);
        pthread_t thread = start_thread(sleep_until_woken, NULL);
        while (!is_sleeper_reading()) usleep(1000);
        CHECK(stop(NULL) == 0);
        CHECK(signal(SIGTRAP, SIG_DFL) == SIG_DFL);
        CHECK(write(wakeup[1], "", 1) == 1 && pthread_join(thread, NULL) == 0);
    }
}

static void *work_and_say_so(void *unused) {
    in_new_thread(100);
    printf("done\n");
    return unused;
}

SCENARIO(main_thread_leaves) {
    load(arguments[0]);
    run_thread(start_and_leave, arguments[1]);
    start_thread(work_and_say_so, NULL);
    pthread_exit(NULL);
}

SCENARIO(unloads_and_exits) {
    void *library = load(arguments[0]);
    CHECK(start(arguments[1], NULL) == 0 && dlclose(library) == 0 && chdir("/") == 0);
    run_thread(work_once, NULL);
}

static _Atomic int starts, stops;

static void *call_at_random(void *options) {
    for (int round = 0; round < 30; round++) {
        int started = start(options, NULL), dumped = dump("dump.jfr", NULL), stopped = stop(NULL);
        CHECK((!started || started == EALREADY) && (!dumped || dumped == ESRCH));
        CHECK(!stopped || stopped == ESRCH);
        starts += !started;
        stops += !stopped;
    }
    return NULL;
}

SCENARIO(threads_compete) {
    load(arguments[0]);
    pthread_t threads[4];
    for (int index = 0; index < 4; index++)
        threads[index] = start_thread(call_at_random, arguments[1]);
    for (int index = 0; index < 4; index++) CHECK(pthread_join(threads[index], NULL) == 0);
    CHECK(starts == stops && starts >= 1 && dup(0) <= 3);
}

SCENARIO(child_records_by_itself) {
    load(arguments[0]);
    CHECK(start(arguments[1], NULL) == 0);
    pid_t child = fork();
    if (!child) {
        CHECK(stop(NULL) == ESRCH && start(arguments[1], NULL) == EBUSY);
        CHECK(start("interval=4ms,file=child.jfr", NULL) == 0);
        in_new_thread(200);
        exit(0);
    }
    await_success(child);
    CHECK(stop(NULL) == 0);
}

static void say(int code, const jfrtool_error *error) {
    CHECK(errno == EDOM);
    printf("%s|%s\n", code ? strerror(code) : "", error->message);
}

SCENARIO(makes_mistakes) {
    load(arguments[0]);
    jfrtool_error error;
    CHECK(setvbuf(stdout, NULL, _IONBF, 0) == 0);
    errno = EDOM;
    say(stop(&error), &error);
    say(start("interval=10", &error), &error);
    say(start("file=missing/rec.jfr", &error), &error);
    say(start(NULL, &error), &error);
    say(start(NULL, &error), &error);
    say(dump("rec.jfr", &error), &error);
    say(dump("missing/dump.jfr", &error), &error);
    say(stop(&error), &error);
}
