// A library as if built on an older system: it asks for the first versions of libc's functions.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

__asm__(".symver pthread_mutex_timedlock, pthread_mutex_timedlock@GLIBC_2.2.5");

void *volatile kept;

void plugin_run(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct timespec soon;
    clock_gettime(CLOCK_REALTIME, &soon);
    soon.tv_sec++;
    pthread_mutex_lock(&mutex);
    pthread_mutex_timedlock(&mutex, &soon);
    kept = malloc(3 << 20);
    free(kept);
    kept = malloc(1 << 20);
    dprintf(1, "plugin_run %d %d\n", 4 << 20, 1 << 20); // printf would leak its buffer
}
