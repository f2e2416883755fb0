// Workloads for sampler_overhead.py and sampler_memory.py, which print `name: number` lines. All
// run 30 calls deep, and VARIETY is the number of distinct stacks.
//
//   sampler_load work ROUNDS              a fixed amount of work
//   sampler_load stay SECONDS VARIETY     works for that long
//   sampler_load turns SECONDS VARIETY    for each line of input, reads the clock without pause for
//                                         that long, and adds up the times that it was held up
//   sampler_load steady SECONDS VARIETY   reads the clock for that long, and tells what CPU time
//                                         the profiler used meanwhile
#define _GNU_SOURCE
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// A longer gap is another process taking the core.
enum { DEPTH = 30, SHORTEST_GAP_NS = 1000, LONGEST_GAP_NS = 500000 };

static uint64_t last_ns, gaps_ns;
static void (*leaf)(void);

static uint64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void watch_clock(void) {
    for (int reading = 0; reading < 10000; reading++) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC), gap = now - last_ns;
        last_ns = now;
        if (gap > SHORTEST_GAP_NS && gap < LONGEST_GAP_NS) gaps_ns += gap;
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

// Until every profiler has read its symbols, the kernel's too.
static void warm_up(unsigned variety) {
    leaf = watch_clock;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < 200000000) getppid();
    run_for(0.9, variety);
}

// All who take turns do so on one core, since the cores of a virtual machine differ.
static void take_turns(double seconds, unsigned variety) {
    warm_up(variety);
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(0, &cores);
    if (sched_setaffinity(0, sizeof cores, &cores) != 0) exit(1);
    uint64_t held_ns = 0, own_ns = 0;
    while (puts("ready") >= 0 && fflush(stdout) == 0 && getchar() != EOF) {
        run_for(seconds / 20, variety); // the others have emptied the caches
        gaps_ns = 0;
        uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        run_for(seconds, variety);
        own_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        held_ns += gaps_ns;
    }
    printf("gaps: %ju\nown: %ju\n", (uintmax_t)held_ns, (uintmax_t)own_ns);
}

static void run_steadily(double seconds, unsigned variety) {
    warm_up(variety);
    uint64_t helpers_ns = helpers_cpu_ns(), own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    run_for(seconds, variety);
    printf("helpers: %jd\nown: %ju\n", (intmax_t)(helpers_cpu_ns() - helpers_ns),
           (uintmax_t)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns));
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
    else if (count == 4 && strcmp(arguments[1], "turns") == 0)
        take_turns(atof(arguments[2]), (unsigned)atoi(arguments[3]));
    else if (count == 4 && strcmp(arguments[1], "steady") == 0)
        run_steadily(atof(arguments[2]), (unsigned)atoi(arguments[3]));
    else if (count == 4 && strcmp(arguments[1], "stay") == 0)
        run_for(atof(arguments[2]), (unsigned)atoi(arguments[3]));
    else
        return 2;
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && fgets(line, sizeof line, status);) fputs(line, stdout);
}
