// Work that gives every engine something to record.
#pragma once

#include "scenario.h"

#include <sys/mman.h>

static inline struct timespec in_us(clockid_t clock, long us) {
    struct timespec time;
    clock_gettime(clock, &time);
    long ns = time.tv_nsec + us * 1000;
    time.tv_sec += ns / 1000000000;
    time.tv_nsec = ns % 1000000000;
    return time;
}

// It also faults in some pages, allocates, and waits for a lock.
FRAME static void work(double ms) {
    enum { SIZE = 1 << 20 };
    void *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *volatile block = malloc(SIZE);
    CHECK(pages != MAP_FAILED && block);
    memset(pages, 1, SIZE / 16);
    free(block);
    CHECK(munmap(pages, SIZE) == 0);

    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct timespec soon = in_us(CLOCK_REALTIME, 50);
    CHECK(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_timedlock(&mutex, &soon) == ETIMEDOUT);
    CHECK(pthread_mutex_unlock(&mutex) == 0);

    for (double end = cpu_ms() + ms; cpu_ms() < end;) spin(10000);
}

static inline void work_for_a_while(void) {
    for (int turn = 0; turn < 100; turn++) work(1);
}
