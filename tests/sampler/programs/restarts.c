// Starts and stops a sampler that was loaded late, into a process that already has a thread.
#include "scenario.h"

#include <dlfcn.h>

#include "sampler/session.h"

BURNER(in_old_thread)
BURNER(in_new_thread)
BURNER(in_between)

static pthread_barrier_t turn;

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

static void *find(void *library, const char *name) {
    void *function = dlsym(library, name);
    CHECK(function);
    return function;
}

#define FIND(library, name) ((__typeof__(name) *)find(library, #name))

// Through the GOT, afresh each time.
FRAME static void *bound_fork(void) {
    return (void *)fork;
}

// Takes the library, and the options of each recording.
SCENARIO(restarts) {
    pthread_barrier_init(&turn, NULL, 2);
    start_thread(work_each_turn, NULL);
    void *library = dlopen(*arguments++, RTLD_NOW), *real_fork = bound_fork();
    CHECK(library);
    for (; *arguments; arguments++) {
        Options options;
        CHECK(FIND(library, options_parse)(&options, *arguments));
        CHECK(FIND(library, session_start)(&options, (Origin){false, UINT64_MAX}));
        CHECK(bound_fork() != real_fork && find(RTLD_DEFAULT, "fork") == bound_fork());
        pthread_barrier_wait(&turn);
        run_thread(work_once, NULL);
        pthread_barrier_wait(&turn);
        FIND(library, session_stop)();

        CHECK(bound_fork() == real_fork && find(RTLD_DEFAULT, "fork") == real_fork);
        CHECK(signal(SIGURG, SIG_DFL) == SIG_DFL);
        in_between(50);
    }
}
