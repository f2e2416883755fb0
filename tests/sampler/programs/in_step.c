// Brings a perf event of 1 ms into step with the kernel's tick, so that it falls due just as the
// CPU timer's signal is on its way. Prints the CPU time that it spends in that state.
#include "scenario.h"

#include <fcntl.h>

enum { ROUNDS = 15, MOST_TRIES = 1000 };

// Ticks come at whole milliseconds, and an interrupt shows as a gap in the clock's readings.
static long us_from_tick_to_interrupt(void) {
    double before = now_ms(), end = before + 2;
    for (double now; (now = now_ms()) - before < 0.008 && now < end;) before = now;
    return (long)(before * 1000) % 1000;
}

// The event stands still while its thread sleeps.
static void shift_event_to(long wanted_us) {
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        usleep((useconds_t)rand() % 1000);
        if (labs(us_from_tick_to_interrupt() - wanted_us) <= 2) return;
    }
}

static void read_zeros(int fd, double ms) {
    static char buffer[1 << 16];
    for (double end = now_ms() + ms; now_ms() < end;) CHECK(read(fd, buffer, sizeof buffer) > 0);
}

// Kernel time that no tick sees makes the timer signal at every tick.
static void read_between_ticks(int fd) {
    for (int count = 0; count < 4; count++) {
        double tick = clock_ms(CLOCK_MONOTONIC_COARSE);
        while (clock_ms(CLOCK_MONOTONIC_COARSE) == tick) continue;
        read_zeros(fd, 2);
    }
}

FRAME void in_step(double ms) {
    for (double end = now_ms() + ms; now_ms() < end;) spin(1000);
}

SCENARIO(runs_in_step) {
    int fd = open("/dev/zero", O_RDONLY);
    double total_ms = 0;
    for (int round = 0; round < ROUNDS; round++) {
        shift_event_to(4 + round % 3 * 2);
        read_between_ticks(fd);
        double start = cpu_ms();
        in_step(100);
        total_ms += cpu_ms() - start;
        read_zeros(fd, 20);
    }
    printf("in_step %f\n", total_ms);
}
