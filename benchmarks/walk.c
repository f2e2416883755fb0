// Times walks of this program's own stack beside libc's backtrace, and prints for each kind of
// stack its frames and the nanoseconds that a walk takes. See walk.py.
#include "sampler/platform.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <time.h>

#include "unwind/stack.h"

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

enum { DEPTH = 25, MOST_FRAMES = 512, ROUNDS = 201, WARM_BATCH = 100 };

static Modules modules;
static Target target;
static Frame frames[MOST_FRAMES];
static Stack stack = {.target = &target, .frames = frames, .capacity = MOST_FRAMES};
static ucontext_t context;
static const char *label;

static void walk(void) {
    stack.count = 0;
    cpu_registers_from_context(&stack.walker.registers, &context);
    stack_start(&stack, &(WalkedThread){.context = &context});
    if (stack_add_native(&stack) != WALK_REACHED_ROOT || stack.count < DEPTH) abort();
}

static void walk_with_libc(void) {
    static void *addresses[MOST_FRAMES];
    if (backtrace(addresses, MOST_FRAMES) < DEPTH) abort();
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

// As a program does between two samples.
static void fill_caches(void) {
    static volatile char memory[8 << 20];
    for (size_t at = 0; at < sizeof memory; at += 64) memory[at]++;
}

static int compare(const void *one, const void *other) {
    return (*(const double *)one > *(const double *)other) -
           (*(const double *)one < *(const double *)other);
}

static double median_ns(void (*action)(void), bool is_cold) {
    double times[ROUNDS];
    int batch = is_cold ? 1 : WARM_BATCH;
    for (int round = 0; round < ROUNDS; round++) {
        if (is_cold) fill_caches();
        double start = now_ns();
        for (int each = 0; each < batch; each++) action();
        times[round] = (now_ns() - start) / batch;
    }
    qsort(times, ROUNDS, sizeof *times, compare);
    return times[ROUNDS / 2];
}

FRAME static void measure(void) {
    getcontext(&context);
    double warm = median_ns(walk, false), cold = median_ns(walk, true);
    printf("%s\t%u\t%f\t%f\t%f\n", label, stack.count, warm, cold,
           median_ns(walk_with_libc, false));
}

// Forty functions, whose frames differ in size and in how many registers they save.
typedef long Step(int depth);
static Step *const steps[40];
static volatile long source;

#define STEP(n)                                                                                    \
    FRAME static long step_##n(int depth) {                                                        \
        volatile uint8_t locals[8 + (n) % 7 * 32];                                                 \
        long a = (n) % 2 ? source : 0, b = (n) % 3 ? source : 0, c = (n) % 4 ? source : 0;         \
        long d = (n) % 5 > 2 ? source : 0, result = locals[0] = 0;                                 \
        if (depth)                                                                                 \
            result = steps[depth % LENGTH(steps)](depth - 1);                                      \
        else                                                                                       \
            measure();                                                                             \
        return (((result * a + b) * c) ^ d) + locals[0];                                           \
    }
#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define FORTY(X) TEN(X, 1) TEN(X, 2) TEN(X, 3) TEN(X, 4)
#define NAME(n) step_##n,
FORTY(STEP)
static Step *const steps[] = {FORTY(NAME)};

static void descend(void) {
    steps[0](DEPTH);
}

static void *in_thread(void *unused) {
    descend();
    return unused;
}

int main(int count, char **arguments) {
    modules.program_headers = getauxval(AT_PHDR);
    modules.program_header_count = getauxval(AT_PHNUM);
    target = (Target){own_memory(0), &modules};
    label = "Main thread";
    descend();
    label = "Main thread, deep";
    steps[0](200);

    label = "Another thread";
    pthread_t thread;
    if (pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL)) abort();

    // Pairs of a label and a library.
    for (int index = 1; index + 1 < count; index += 2) {
        label = arguments[index];
        void (*call)(void (*)(void)) = dlsym(dlopen(arguments[index + 1], RTLD_NOW), "call");
        call(descend);
    }

    label = "On a coroutine's stack";
    static char other_stack[256 << 10];
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
    inner.uc_link = &outer;
    makecontext(&inner, descend, 0);
    return swapcontext(&outer, &inner);
}
