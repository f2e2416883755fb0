// For outside_overhead.py. For each line of input it does a fixed job, 30 calls deep, and prints
// how many nanoseconds that took, for how many of them it was held up, and the same without long
// gaps.
#include <stdint.h>
#include <stdio.h>
#include <time.h>

enum { DEPTH = 30, ROUNDS = 1500000, SHORTEST_GAP_NS = 3000, LONG_GAP_NS = 500000 };

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

__attribute__((noinline)) static void job(int depth) {
    if (depth) {
        job(depth - 1);
        return;
    }
    uint64_t start = now_ns(), last = start, held_ns = 0, briefly_ns = 0, value = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int step = 0; step < 300; step++) {
            value = value * 6364136223846793005U + 1;
            __asm__ volatile("" : "+r"(value));
        }
        uint64_t now = now_ns();
        if (now - last > SHORTEST_GAP_NS) held_ns += now - last;
        if (now - last > SHORTEST_GAP_NS && now - last < LONG_GAP_NS) briefly_ns += now - last;
        last = now;
    }
    dprintf(1, "%ju %ju %ju\n", (uintmax_t)(last - start), (uintmax_t)held_ns,
            (uintmax_t)briefly_ns);
}

int main(void) {
    dprintf(1, "ready\n");
    while (getchar() != EOF) job(DEPTH);
}
