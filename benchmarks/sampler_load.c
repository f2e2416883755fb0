// Workloads for sampler_overhead.py. Both run 30 calls deep.
//
//   sampler_load work ROUNDS            a fixed amount of work
//   sampler_load gaps SECONDS VARIETY   reads the clock without pause, and reports each time that
//                                       it was held up; VARIETY is the number of distinct stacks
#define _GNU_SOURCE
#include <glob.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { DEPTH = 30, MOST_GAPS = 1 << 20, SHORTEST_GAP_NS = 1000 };

static struct { uint64_t start_ns, end_ns; } gaps[MOST_GAPS];
static size_t gap_count;
static uint64_t last_ns;
static void (*leaf)(void);

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void watch_clock(void) {
    for (int reading = 0; reading < 10000; reading++) {
        uint64_t now = now_ns();
        if (now - last_ns > SHORTEST_GAP_NS && gap_count < MOST_GAPS) {
            gaps[gap_count].start_ns = last_ns;
            gaps[gap_count++].end_ns = now;
        }
        last_ns = now;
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

// The sampler's thread is the only other one.
static void print_writer_cpu_ns(void) {
    glob_t threads;
    char line[128] = "0";
    if (glob("/proc/self/task/*/schedstat", GLOB_NOSORT, NULL, &threads) == 0 &&
        threads.gl_pathc == 2) {
        FILE *file = fopen(threads.gl_pathv[1], "r");
        if (!file || !fgets(line, sizeof line, file)) exit(1);
    }
    printf("%llu\n", strtoull(line, NULL, 10));
}

int main(int count, char **arguments) {
    if (count == 3 && strcmp(arguments[1], "work") == 0) {
        leaf = compute;
        for (int round = atoi(arguments[2]); round > 0; round--) descend(DEPTH, round % 64);
        FILE *status = fopen("/proc/self/status", "r");
        for (char line[256]; status && fgets(line, sizeof line, status);) fputs(line, stdout);
        return 0;
    }
    if (count != 4) return 2;
    leaf = watch_clock;
    last_ns = now_ns();
    uint64_t end_ns = last_ns + (uint64_t)(atof(arguments[2]) * 1e9);
    for (unsigned round = 0, variety = (unsigned)atoi(arguments[3]); last_ns < end_ns; round++)
        descend(DEPTH, round % variety);
    print_writer_cpu_ns();
    for (size_t each = 0; each < gap_count; each++)
        printf("%ju %ju\n", (uintmax_t)gaps[each].start_ns, (uintmax_t)gaps[each].end_ns);
}
