// Dies in many ways. `observed` runs one as a debugger would, and prints the deadly signal.
#include "scenario.h"

#include <assert.h>
#include <setjmp.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

BURNER(last_moments)

static int *volatile nowhere = (int *)24;
static volatile int zero;

FRAME void doomed(void) {
    *nowhere = 1;
}

FRAME int recurse(int depth) {
    volatile char space[256];
    space[0] = (char)depth;
    return zero ? 0 : recurse(depth + 1) + space[0];
}

static void *overflow(void *unused) {
    recurse(0);
    return unused;
}

static void handle(int number, void (*handler)(int), int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    CHECK(sigaction(number, &action, NULL) == 0);
}

static void say(int number) {
    CHECK(write(1, "handled\n", 8) == 8 && number);
}

static void say_and_raise(int number) {
    say(number);
    signal(number, SIG_DFL);
    raise(number);
}

static void say_and_abort(int number) {
    say(number);
    abort();
}

// With a guard, and room for one signal but not for two.
static void use_tight_stack(void) {
    size_t page = (size_t)getpagesize(), size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 2048;
    char *start = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    CHECK(mprotect(start, page, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = start + page, .ss_size = size}, NULL) == 0);
}

static pthread_barrier_t together;

FRAME void *crash_together(void *unused) {
    pthread_barrier_wait(&together);
    doomed();
    return unused;
}

FRAME void die_by(const char *way) {
    if (!strcmp(way, "fault")) doomed();
    if (!strcmp(way, "abort")) abort();
    if (!strcmp(way, "assert")) assert(zero);
    if (!strcmp(way, "raise")) raise(SIGSEGV);
    if (!strcmp(way, "illegal")) __builtin_trap();
    if (!strcmp(way, "division")) zero = 7 / zero;
    if (!strcmp(way, "overflow")) recurse(0);
    if (!strcmp(way, "thread overflow")) run_thread(overflow, NULL);
    if (!strcmp(way, "bus")) {
        int flags = MAP_SHARED | MAP_FIXED, empty = memfd_create("empty", 0);
        zero = *(int *)mmap((void *)0x10000000, 4096, PROT_READ, flags, empty, 0);
    }
    if (!strcmp(way, "handler raises")) handle(SIGSEGV, say_and_raise, 0);
    if (!strcmp(way, "handler aborts")) handle(SIGSEGV, say_and_abort, 0);
    if (!strcmp(way, "one-shot handler")) handle(SIGSEGV, say, (int)SA_RESETHAND);
    if (!strcmp(way, "tight stack")) {
        use_tight_stack();
        handle(SIGSEGV, say_and_abort, SA_ONSTACK);
    }
    if (!strcmp(way, "threads at once")) {
        pthread_barrier_init(&together, NULL, 4);
        for (int count = 0; count < 3; count++) start_thread(crash_together, NULL);
        crash_together(NULL);
    }
    doomed();
}

SCENARIO(dies) {
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
    CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20}) == 0);
    last_moments(100);
    die_by(arguments[0]);
}

SCENARIO(dumps_core) {
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){1 << 16, 1 << 16}) == 0);
    doomed();
}

SCENARIO(observed) {
    pid_t child = fork();
    if (!child) {
        CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
        dies(arguments);
    }
    int status;
    siginfo_t last = {0};
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        CHECK(ptrace(PTRACE_GETSIGINFO, child, NULL, &last) == 0);
        CHECK(ptrace(PTRACE_CONT, child, NULL, (void *)(long)WSTOPSIG(status)) == 0);
    }
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == last.si_signo);
    bool is_fixed = last.si_code > 0 && (uintptr_t)last.si_addr <= 0x10000000;
    printf("signal %d, code %d, address %p, from itself %d\n", last.si_signo, last.si_code,
           is_fixed ? last.si_addr : NULL, last.si_code <= 0 && last.si_pid == child);
}

static sigjmp_buf recovery;

static void recover(int number) {
    siglongjmp(recovery, number);
}

static void *check_has_no_alternate_stack(void *unused) {
    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE && !stack.ss_sp);
    return unused;
}

SCENARIO(keeps_its_own_handlers) {
    run_thread(check_has_no_alternate_stack, check_has_no_alternate_stack(NULL));
    int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    for (int *number = numbers; number < numbers + 5; number++) {
        struct sigaction seen;
        CHECK(sigaction(*number, NULL, &seen) == 0 && seen.sa_handler == SIG_DFL);
        CHECK(!seen.sa_flags && !sigismember(&seen.sa_mask, SIGINT));
        handle(*number, recover, (int)SA_RESETHAND | SA_ONSTACK);
        CHECK(sigaction(*number, NULL, &seen) == 0 && seen.sa_handler == recover);
        CHECK(!(seen.sa_flags & SA_SIGINFO) && !sigismember(&seen.sa_mask, SIGURG));
        if (!sigsetjmp(recovery, 1)) CHECK(raise(*number) && !"handled");
        CHECK(signal(*number, SIG_IGN) == SIG_DFL && raise(*number) == 0);
        CHECK(signal(*number, recover) == SIG_IGN);
    }
    for (volatile int count = 0; count < 1000; count++)
        if (!sigsetjmp(recovery, 1)) doomed();
    if (!sigsetjmp(recovery, 1)) abort();
    last_moments(100);
}
