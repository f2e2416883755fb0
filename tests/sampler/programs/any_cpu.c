// Scenarios with no assembly, for every CPU.
#include "scenario.h"

BURNER(work)

// It calls nothing, so on ARM its return address never leaves the link register.
FRAME void leaf(long turns) {
    spin(turns);
}

__attribute__((always_inline)) static inline void *use(const char *name, const double *ms) {
    while (cpu_ms() < *ms) leaf(1000000);
    printf("%s %f\n", name, cpu_ms());
    return NULL;
}

FRAME void *sixty(void *ms) {
    return use(__func__, ms);
}

FRAME void *thirty(void *ms) {
    return use(__func__, ms);
}

FRAME void *ten(void *ms) {
    return use(__func__, ms);
}

SCENARIO(shares) {
    double ms[] = {1200, 600, 200};
    run_thread(sixty, &ms[0]);
    run_thread(thirty, &ms[1]);
    run_thread(ten, &ms[2]);
}

FRAME int compare(const void *one, const void *other) {
    work(200);
    return one != other;
}

SCENARIO(in_callback) {
    int pair[2] = {0};
    qsort(pair, 2, sizeof *pair, compare);
}

FRAME void on_signal(int signal) {
    work(200);
    if (signal == SIGSEGV) _exit(0);
}

FRAME void on_signal_with_details(int signal, siginfo_t *details, void *context) {
    (void)signal, (void)details, (void)context;
    work(200);
}

// The kernel lays out the two kinds of handler's frames differently on 32-bit CPUs.
SCENARIO(in_handlers) {
    struct sigaction action = {.sa_sigaction = on_signal_with_details, .sa_flags = SA_SIGINFO};
    CHECK(signal(SIGUSR1, on_signal) != SIG_ERR && sigaction(SIGUSR2, &action, NULL) == 0);
    raise(SIGUSR1);
    raise(SIGUSR2);
}

FRAME void calls_null(void) {
    static void (*volatile nothing)(void);
    nothing(); // NOLINT(clang-analyzer-core.CallAndMessage)
}

SCENARIO(after_null_call) {
    signal(SIGSEGV, on_signal);
    calls_null();
}

SCENARIO(in_child) {
    pid_t child = fork();
    if (child == 0) {
        work(200);
        _exit(0);
    }
    await_success(child);
}

SCENARIO(blocks_signals) {
    sigset_t all;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    work(200);
    CHECK(pthread_sigmask(SIG_UNBLOCK, &all, NULL) == 0);
}

FRAME void allocate(void) {
    void *volatile block = malloc(1 << 16);
    free(block);
}

SCENARIO(allocates) {
    for (int count = 0; count < 2000; count++) allocate();
}

SCENARIO(all_but_shares) {
    in_callback(arguments);
    in_handlers(arguments);
    blocks_signals(arguments);
    after_null_call(arguments);
}
