// Two threads in each of two processes. One has quick and slow spans, and the other has none.
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "jfrtool.h"

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

static atomic_int is_done;

static inline __attribute__((always_inline)) void burn(long us) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 < us);
}

FRAME static void fast_path(void) {
    burn(500);
}

// It outlasts a round of the writer, and so a chunk.
FRAME static void slow_path(void) {
    burn(60000);
    nanosleep(&(struct timespec){.tv_nsec = 600000000}, NULL);
}

FRAME static void *bystander(void *unused) {
    while (!is_done) {
        burn(1000);
        usleep(5000);
    }
    return unused;
}

FRAME static void serve(void) {
    for (int request = 0; request < 101; request++) {
        jfrtool_span outer = jfrtool_span_begin("request");
        jfrtool_span inner = jfrtool_span_begin("db.query");
        request == 50 ? slow_path() : fast_path();
        jfrtool_span_end(inner);
        jfrtool_span_end(outer);
    }
}

int main(void) {
    pid_t child = fork();
    pthread_t thread;
    pthread_create(&thread, NULL, bystander, NULL);
    serve();
    is_done = 1;
    pthread_join(thread, NULL);
    return child && waitpid(child, NULL, 0) != child;
}
