// What the test programs share. Each holds scenarios, runs the one that its first argument names,
// and fails if anything is not as it would be without a profiler.
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (condition) break;                                                                      \
        fprintf(stderr, "%s:%d: %s (errno %d)\n", __FILE__, __LINE__, #condition, errno);          \
        _exit(99);                                                                                 \
    } while (0)

// A function that keeps its name and its frame.
#ifdef __clang__
#define FRAME __attribute__((noinline, used))
#else
#define FRAME __attribute__((noipa))
#endif

static inline double clock_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static inline double now_ms(void) {
    return clock_ms(CLOCK_MONOTONIC);
}

static inline double cpu_ms(void) {
    return clock_ms(CLOCK_THREAD_CPUTIME_ID);
}

__attribute__((always_inline)) static inline void spin(long turns) {
    for (long turn = 0; turn < turns; turn++) __asm__ volatile("");
}

// Uses CPU time in the calling function.
__attribute__((always_inline)) static inline void burn(double ms) {
    for (double end = cpu_ms() + ms; cpu_ms() < end;) spin(100000);
}

#define BURNER(name)                                                                               \
    FRAME void name(double ms) {                                                                   \
        burn(ms);                                                                                  \
    }

static inline pthread_t start_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void run_thread(void *(*function)(void *), void *argument) {
    CHECK(pthread_join(start_thread(function, argument), NULL) == 0);
}

static inline void await_success(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

typedef struct Scenario {
    const char *name;
    void (*run)(char **arguments);
    struct Scenario *next;
} Scenario;

static Scenario *scenarios;
static char *self; // this program's path

#define SCENARIO(name)                                                                             \
    FRAME void name(char **arguments);                                                             \
    __attribute__((constructor)) static void add_##name(void) {                                    \
        static Scenario scenario = {#name, name, NULL};                                            \
        scenario.next = scenarios;                                                                 \
        scenarios = &scenario;                                                                     \
    }                                                                                              \
    void name(__attribute__((unused)) char **arguments)

int main(int count, char **arguments) {
    self = arguments[0];
    Scenario *scenario = scenarios;
    while (scenario && count > 1 && strcmp(scenario->name, arguments[1]) != 0)
        scenario = scenario->next;
    CHECK(scenario && count > 1);
    scenario->run(arguments + 2);
    return 0;
}
