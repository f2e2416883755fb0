#include "scenario.h"

#include <poll.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/time.h>

BURNER(work)
BURNER(unseen)

static volatile sig_atomic_t received[NSIG];

static void count(int signal) {
    received[signal]++;
}

static void handle(int signal, void (*handler)(int), int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    CHECK(sigaction(signal, &action, NULL) == 0);
}

static sigset_t block_everything(void) {
    sigset_t all;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
    return all;
}

static int is_blocked(int signal) {
    sigset_t mask;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
    return sigismember(&mask, signal);
}

static void *work_while_blocked(void *unused) {
    work(300);
    CHECK(is_blocked(SIGURG) && is_blocked(SIGINT));
    return unused;
}

SCENARIO(blocks_everything) {
    CHECK(!is_blocked(SIGURG));
    block_everything();
    run_thread(work_while_blocked, NULL);
}

static void set_raw_mask(uint64_t mask) {
    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask) == 0);
}

SCENARIO(blocks_past_libc) {
    set_raw_mask(~UINT64_C(0));
    unseen(1000);
    set_raw_mask(0);
    work(300);
}

SCENARIO(waits_for_signals) {
    sigset_t all = block_everything();
    int fd = signalfd(-1, &all, SFD_NONBLOCK), taken;
    struct signalfd_siginfo info;
    for (int round = 0; round < 30; round++) {
        work(10);
        CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) < 0 && errno == EAGAIN);
        CHECK(read(fd, &info, sizeof info) < 0 && errno == EAGAIN);
    }
    CHECK(kill(getpid(), SIGURG) == 0);
    unseen(50);
    CHECK(sigwait(&all, &taken) == 0 && taken == SIGURG);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) < 0 && errno == EAGAIN);
}

SCENARIO(has_own_timers) {
    struct itimerval every_10ms = {{0, 10000}, {0, 10000}};
    handle(SIGPROF, count, 0);
    handle(SIGVTALRM, count, 0);
    handle(SIGURG, count, 0);
    CHECK(setitimer(ITIMER_PROF, &every_10ms, NULL) == 0);
    CHECK(setitimer(ITIMER_VIRTUAL, &every_10ms, NULL) == 0);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000000}, NULL) == 0);
    work(300);
    CHECK(received[SIGPROF] && received[SIGVTALRM] && received[SIGURG] == 1);
}

SCENARIO(handles_every_signal) {
    struct sigaction previous;
    for (int number = 1; number <= SIGRTMAX; number++) {
        if (sigaction(number, NULL, &previous) != 0) continue;
        CHECK(previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN);
        signal(number, count);
    }
    work(300);
    for (int number = 1; number <= SIGRTMAX; number++) CHECK(!received[number]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++) {
        CHECK(raise(number) == 0 && received[number] == 1);
        CHECK(signal(number, SIG_DFL) == count);
    }
}

SCENARIO(resets_every_signal) {
    for (int number = 1; number <= SIGRTMAX; number++) signal(number, SIG_DFL);
    work(150);
    for (int number = 1; number <= SIGRTMAX; number++) signal(number, SIG_IGN);
    work(150);
}

static void *await_urgent_signals(void *unused) {
    while (received[SIGURG] < 20000) spin(100);
    return unused;
}

// A sample that was pending would absorb one of these, and the sender would wait for ever.
SCENARIO(signals_its_own_threads) {
    handle(SIGURG, count, 0);
    pthread_t thread = start_thread(await_urgent_signals, NULL);
    double deadline = clock_ms(CLOCK_MONOTONIC) + 2000;
    for (int sent = 1; sent <= 20000 && clock_ms(CLOCK_MONOTONIC) < deadline; sent++) {
        CHECK(pthread_kill(thread, SIGURG) == 0);
        while (received[SIGURG] < sent) spin(100);
    }
    work(300);
}

SCENARIO(defers_its_own_signal) {
    sigset_t all = block_everything();
    handle(SIGURG, count, SA_RESETHAND);
    CHECK(raise(SIGURG) == 0);
    work(300);
    CHECK(received[SIGURG] == 0);
    CHECK(sigprocmask(SIG_UNBLOCK, &all, NULL) == 0 && received[SIGURG] == 1);
    CHECK(raise(SIGURG) == 0 && received[SIGURG] == 1);
}

SCENARIO(dies_of_a_real_time_signal) {
    handle(SIGURG, count, 0);
    raise(atoi(arguments[0]));
}

SCENARIO(keeps_errno) {
    for (double end = cpu_ms() + 300; cpu_ms() < end;) {
        errno = EDOM;
        spin(1000000);
        CHECK(*(volatile int *)&errno == EDOM);
    }
    work(300);
}

static void *wait_in_every_way(void *unused) {
    int poller = epoll_create1(0);
    sem_t never;
    sem_init(&never, 0, 0);
    for (int round = 0; round < 5; round++) {
        struct timespec soon;
        CHECK(poll(NULL, 0, 20) == 0);
        CHECK(select(0, NULL, NULL, NULL, &(struct timeval){0, 20000}) == 0);
        CHECK(epoll_wait(poller, &(struct epoll_event){0}, 1, 20) == 0);
        clock_gettime(CLOCK_REALTIME, &soon);
        CHECK(sem_timedwait(&never, &soon) < 0 && errno == ETIMEDOUT);
    }
    for (int round = 0; round < 10000; round++) {
        spin(round % 60 * 2000L);
        CHECK(nanosleep(&(struct timespec){0, 30000}, NULL) == 0);
    }
    return unused;
}

SCENARIO(is_never_interrupted) {
    pthread_t thread = start_thread(wait_in_every_way, NULL);
    work(300);
    CHECK(pthread_join(thread, NULL) == 0);
}

static char *handler_frame;

static void note_frame(int signal) {
    handler_frame = __builtin_frame_address(0);
    spin(signal == SIGUSR2 ? 300000000 : 0);
}

// The alternate stack is cut to what one signal needs, with a guard page below.
SCENARIO(tiny_alternate_stack) {
    enum { PAGE = 4096, ROOM = 16 * PAGE };
    char *pages = mmap(NULL, PAGE + ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    CHECK(mprotect(pages, PAGE, PROT_NONE) == 0);
    handle(SIGUSR1, note_frame, SA_ONSTACK);
    handle(SIGUSR2, note_frame, SA_ONSTACK);
    stack_t stack = {.ss_sp = pages + PAGE, .ss_size = ROOM};
    CHECK(sigaltstack(&stack, NULL) == 0 && raise(SIGUSR1) == 0);
    stack.ss_size = (size_t)(pages + PAGE + ROOM - handler_frame) + 1024;
    while (sigaltstack(&stack, NULL) != 0) stack.ss_size += 256;
    CHECK(raise(SIGUSR2) == 0);
    work(300);
}

SCENARIO(leaves_faults_alone) {
    work(300);
    struct sigaction action;
    CHECK(sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    CHECK(sigaction(SIGBUS, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
}

static void fork_and_wait(int signal) {
    int saved_errno = errno;
    pid_t pid = fork();
    if (!pid) _exit(0);
    await_success(pid);
    received[signal]++;
    errno = saved_errno;
}

// Blocks of this size come from the arena, under its lock if the process has threads.
SCENARIO(forks_in_a_handler_inside_malloc) {
    handle(SIGALRM, fork_and_wait, 0);
    for (int forks = 0; forks < 100; forks++) {
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL) == 0);
        while (received[SIGALRM] == forks) {
            void *volatile block = malloc(5000);
            free(block);
        }
    }
    work(300);
}

SCENARIO(finds_it_ignored) {
    CHECK(signal(SIGURG, SIG_IGN) == SIG_IGN && (!arguments[0] || is_blocked(SIGURG)));
}

SCENARIO(passes_on_an_ignored_signal) {
    char *command[] = {self, "finds_it_ignored", NULL, NULL};
    signal(SIGURG, SIG_IGN);
    // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork)
    pid_t pid = vfork();
    if (!pid) _exit(execv(self, command));
    await_success(pid);
    block_everything();
    command[2] = "and blocked";
    CHECK(posix_spawn(&pid, self, NULL, NULL, command, environ) == 0);
    await_success(pid);
    CHECK(execv("/", command) < 0 && errno == EACCES);
    work(300);
    CHECK(execv(self, command) == 0);
}

SCENARIO(works) {
    work(300);
}

SCENARIO(execs_by_name) {
    char *command[] = {self, "works", NULL};
    // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork)
    pid_t pid = vfork();
    if (!pid) _exit(execv(self, command));
    await_success(pid);
    CHECK(execvp(self, command) == 0);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

// sigignore sets the action inside libc.
SCENARIO(ignores_past_the_hooks) {
    CHECK(sigignore(SIGURG) == 0);
    usleep(1100000);
    work(300);
}
