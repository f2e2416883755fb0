// Workloads for sampler_overhead.py and sampler_memory.py, which print `name: number` lines. All
// run 30 calls deep, and VARIETY is the number of distinct stacks.
//
//   sampler_load work ROUNDS             a fixed amount of work
//   sampler_load gaps SECONDS VARIETY    reads the clock without pause, and adds up the times that
//                                        it was held up
//   sampler_load stay SECONDS VARIETY    works for that long
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// A longer gap is another process taking the core.
enum { DEPTH = 30, SHORTEST_GAP_NS = 1000, LONGEST_GAP_NS = 500000 };
enum { MOST_SIGNALS = 1 << 13 };

static uint64_t last_ns, gaps_ns, signalled_ns[MOST_SIGNALS], signals;
static void (*leaf)(void);

static uint64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// A signal leaves its frame below the stack pointer, deeper than reading the clock reaches.
__attribute__((always_inline)) static inline int wipe_signal_frame(void) {
    enum { FIRST_WORD = 64, LAST_WORD = 640 };
    volatile uint64_t *here = __builtin_frame_address(0);
    int is_found = 0;
    for (int word = FIRST_WORD; word < LAST_WORD; word++) {
        is_found |= here[-word] != 0;
        here[-word] = 0;
    }
    return is_found;
}

static void watch_clock(void) {
    for (int reading = 0; reading < 10000; reading++) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC), gap = now - last_ns;
        last_ns = now;
        if (gap <= SHORTEST_GAP_NS) continue;
        if (gap < LONGEST_GAP_NS) gaps_ns += gap;
        if (wipe_signal_frame() && signals < MOST_SIGNALS) signalled_ns[signals++] = gap;
        last_ns = clock_ns(CLOCK_MONOTONIC);
    }
}

static void compute(void) {
    static volatile uint64_t result;
    uint64_t value = result;
    for (int step = 0; step < 500000; step++) value = value * 6364136223846793005U + 1;
    result = value;
}

// Each bit of `path` chooses between two call sites.
__attribute__((noinline)) static void descend(int depth, unsigned path) {
    if (!depth) {
        leaf();
    } else if (path & 1) {
        descend(depth - 1, path >> 1);
        __asm__ volatile("# odd");
    } else {
        descend(depth - 1, path >> 1);
        __asm__ volatile("# even");
    }
}

// Of the profiler's threads in this process, and of the parent, which is perf or else is waiting.
static uint64_t helpers_cpu_ns(void) {
    clockid_t parent;
    if (clock_getcpuclockid(getppid(), &parent) != 0) exit(1);
    uint64_t own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns + clock_ns(parent);
}

static void run_for(double seconds, unsigned variety) {
    static unsigned round;
    last_ns = clock_ns(CLOCK_MONOTONIC);
    for (uint64_t end_ns = last_ns + (uint64_t)(seconds * 1e9); clock_ns(CLOCK_MONOTONIC) < end_ns;)
        descend(DEPTH, round++ % variety);
}

static int compare(const void *one, const void *other) {
    uint64_t first = *(const uint64_t *)one, second = *(const uint64_t *)other;
    return (first > second) - (first < second);
}

static void measure_gaps(double seconds, unsigned variety) {
    leaf = watch_clock;
    // Until every profiler has read its symbols, the kernel's too.
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < 200000000) getppid();
    run_for(0.9, variety);
    gaps_ns = signals = 0;
    uint64_t helpers_ns = helpers_cpu_ns(), own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    run_for(seconds, variety);
    printf("gaps: %ju\nhelpers: %jd\nown: %ju\n", (uintmax_t)gaps_ns,
           (intmax_t)(helpers_cpu_ns() - helpers_ns),
           (uintmax_t)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns));
    qsort(signalled_ns, signals, sizeof *signalled_ns, compare);
    printf("signal: %ju\n", (uintmax_t)signalled_ns[signals / 2]);
}

static void work(int rounds) {
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (int round = rounds; round > 0; round--) descend(DEPTH, round % 64);
    printf("elapsed: %ju\n", (uintmax_t)(clock_ns(CLOCK_MONOTONIC) - start_ns));
}

int main(int count, char **arguments) {
    leaf = compute;
    if (count == 3 && strcmp(arguments[1], "work") == 0)
        work(atoi(arguments[2]));
    else if (count == 4 && strcmp(arguments[1], "gaps") == 0)
        measure_gaps(atof(arguments[2]), (unsigned)atoi(arguments[3]));
    else if (count == 4 && strcmp(arguments[1], "stay") == 0)
        run_for(atof(arguments[2]), (unsigned)atoi(arguments[3]));
    else
        return 2;
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && fgets(line, sizeof line, status);) fputs(line, stdout);
}
