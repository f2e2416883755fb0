// What stepper.c steps through: all that lies between the two marks.
#define _GNU_SOURCE
#include <alloca.h>
#include <search.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#define WITH_TAIL_CALLS
#else
#define FRAME __attribute__((noipa))
#define WITH_TAIL_CALLS __attribute__((optimize("optimize-sibling-calls")))
#endif

static volatile long sink;

FRAME long triple(long value) {
    return value * 3;
}

FRAME long saves_registers(long a, long b, long c) {
    long d = triple(a), e = triple(b), f = triple(c);
    return triple(d) + a * b + c * d + e * f;
}

FRAME double saves_floats(double value) {
    return (double)triple(1) * value + (double)triple(2) / value;
}

// The prologue runs on one path only.
FRAME long returns_early(long value) {
    if (value < 1) return 0;
    return triple(value) + returns_early(value - 1) * value;
}

FRAME long has_large_frame(long value) {
    volatile char buffer[70000];
    buffer[value] = 1;
    return triple(buffer[value]) + buffer[value];
}

FRAME long has_variable_frame(long size) {
    volatile char *buffer = alloca((size_t)size);
    buffer[0] = 1;
    return triple(buffer[0]) + buffer[0];
}

FRAME long is_realigned(long size) {
    _Alignas(64) volatile char aligned[64];
    volatile char variable[size];
    aligned[0] = variable[0] = 1;
    return triple(aligned[0]) + variable[0];
}

FRAME long takes_any_number(int count, ...) {
    va_list list;
    va_start(list, count);
    long total = 0;
    while (count--) total += triple(va_arg(list, long));
    va_end(list);
    return total;
}

WITH_TAIL_CALLS FRAME long ends_in_tail_call(long value) {
    return triple(triple(value) + value);
}

FRAME long switches(long value) {
    switch (value) {
    case 0:
        return triple(7) + 1;
    case 1:
        return triple(sink) * 5;
    case 2:
        return sink;
    case 3:
        return triple(triple(2)) - 9;
    case 4:
        return triple(4) ^ sink;
    default:
        return 0;
    }
}

FRAME int compare(const void *one, const void *other) {
    return (int)triple(*(const int *)one - *(const int *)other);
}

FRAME void on_signal(int signal) {
    sink = triple(signal);
}

FRAME void on_signal_with_details(int signal, siginfo_t *details, void *context) {
    sink = triple(signal + (details != context));
}

FRAME void mark(pid_t self) {
    kill(self, SIGUSR2);
}

int main(void) {
    static char other_stack[64 << 10];
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_signal_with_details,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGHUP, &action, NULL);
    signal(SIGINT, on_signal);
    pid_t self = getpid();

    mark(self);
    sink = saves_registers(1, 2, 3) + (long)saves_floats(2) + returns_early(3) +
           has_large_frame(5) + has_variable_frame(100) + is_realigned(100) +
           takes_any_number(2, 1L, 2L) + ends_in_tail_call(1) + switches(3);
    // Through the PLT: once by way of the loader, and once straight on.
    sink = getppid();
    sink = getppid();
    kill(self, SIGHUP);
    kill(self, SIGINT);
    int numbers[] = {3, 1, 2};
    sink = !lfind(&numbers[2], numbers, &(size_t){3}, sizeof *numbers, compare);
    mark(self);
    return 0;
}
