// Prints the CPU time of each operation in ns: the best of many short rounds, which leaves out
// those that another process disturbed.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 15, HELD_BLOCKS = 20000, SCATTERED_BLOCKS = 4096 };

static void *volatile block;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void small_block(void) {
    block = malloc(64);
    free(block);
}

static void scattered_block(void) {
    static void *blocks[SCATTERED_BLOCKS];
    static unsigned turn;
    void **place = &blocks[++turn % SCATTERED_BLOCKS], *old = *place;
    *place = malloc(64);
    free(old);
}

static void sampled_block(void) {
    block = malloc(1 << 20);
    free(block);
}

static void mapping(void) {
    munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

static void free_mutex(void) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void measure(const char *label, void (*operation)(void), int count) {
    double best = 1e18;
    for (int round = 0; round < ROUNDS; round++) {
        double start = cpu_ns();
        for (int turn = 0; turn < count; turn++) operation();
        double ns = (cpu_ns() - start) / count;
        best = ns < best ? ns : best;
    }
    printf("%s: %f\n", label, best);
}

static void *sleep_for_ever(void *unused) {
    for (;;) pause();
    return unused;
}

int main(void) {
    // libc takes short cuts while a process has one thread, and any profiler adds another.
    pthread_t thread;
    pthread_create(&thread, NULL, sleep_for_ever, NULL);
    measure("malloc and free, 64 B", small_block, 500000);
    measure("malloc and free, 1 MB (always sampled)", sampled_block, 1000);
    measure("mmap and munmap, 4 KB", mapping, 2000);
    measure("lock and unlock, uncontended", free_mutex, 500000);
    for (int index = 0; index < HELD_BLOCKS; index++) block = malloc(512 << 10);
    measure("malloc and free, 64 B, beside a 10 GB heap", scattered_block, 500000);
}
