#include "stress.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <ucontext.h>

static void in_threads(int count, void *(*function)(void *)) {
    pthread_t threads[count];
    for (intptr_t index = 0; index < count; index++)
        threads[index] = start_thread(function, (void *)index);
    for (int index = 0; index < count; index++) CHECK(pthread_join(threads[index], NULL) == 0);
}

static atomic_bool is_done;

static void *work_until_done(void *unused) {
    while (!is_done) {
        work(0.2);
        CHECK(usleep(500) == 0);
    }
    return unused;
}

enum { WAIT_MS = 20, WAIT_US = WAIT_MS * 1000, TICK_MS = 10 };

// It must end in the expected way, and not early. Some timeouts go by the kernel's tick.
#define WAITS(outcome)                                                                             \
    do {                                                                                           \
        work(0.5);                                                                                 \
        double start = clock_ms(CLOCK_MONOTONIC);                                                  \
        struct timespec span = {0, WAIT_US * 1000L}, end = in_us(CLOCK_REALTIME, WAIT_US);         \
        CHECK(outcome);                                                                            \
        CHECK(clock_ms(CLOCK_MONOTONIC) - start >= WAIT_MS - TICK_MS);                             \
        (void)span, (void)end;                                                                     \
        waits++;                                                                                   \
    } while (0)

static atomic_int waits;

static void wait_on_descriptors(void) {
    int poller = epoll_create1(0), timer = timerfd_create(CLOCK_MONOTONIC, 0), pair[2];
    struct epoll_event event;
    struct timeval limit = {0, WAIT_US};
    static char bytes[4096];
    sigset_t none;
    sigemptyset(&none);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    CHECK(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
    CHECK(setsockopt(pair[0], SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0);
    while (send(pair[0], bytes, sizeof bytes, MSG_DONTWAIT) > 0) continue;
    WAITS(poll(NULL, 0, WAIT_MS) == 0);
    WAITS(ppoll(NULL, 0, &span, &none) == 0);
    WAITS(select(0, NULL, NULL, NULL, &limit) == 0);
    WAITS(pselect(0, NULL, NULL, NULL, &span, &none) == 0);
    WAITS(epoll_wait(poller, &event, 1, WAIT_MS) == 0);
    WAITS(epoll_pwait(poller, &event, 1, WAIT_MS, &none) == 0);
    WAITS(recv(pair[0], &event, 1, 0) < 0 && errno == EAGAIN);
    WAITS(send(pair[0], bytes, sizeof bytes, 0) < 0 && errno == EAGAIN);
    WAITS(timerfd_settime(timer, 0, &(struct itimerspec){.it_value = span}, NULL) == 0 &&
          read(timer, &(uint64_t){0}, 8) == 8);
    CHECK(!close(poller) && !close(timer) && !close(pair[0]) && !close(pair[1]));
}

static void wait_on_others(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    sem_t semaphore;
    sigset_t unsent;
    int set = semget(IPC_PRIVATE, 1, 0600), word = 0;
    CHECK(set >= 0 && !sem_init(&semaphore, 0, 0) && !pthread_mutex_lock(&mutex));
    CHECK(!sigemptyset(&unsent) && !sigaddset(&unsent, SIGUSR1));
    WAITS(semtimedop(set, &(struct sembuf){0, -1, 0}, 1, &span) < 0 && errno == EAGAIN);
    CHECK(semctl(set, 0, IPC_RMID) == 0);
    WAITS(sem_timedwait(&semaphore, &end) < 0 && errno == ETIMEDOUT);
    WAITS(pthread_cond_timedwait(&condition, &mutex, &end) == ETIMEDOUT);
    WAITS(pthread_mutex_timedlock(&mutex, &end) == ETIMEDOUT);
    WAITS(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &span) < 0 && errno == ETIMEDOUT);
    WAITS(sigtimedwait(&unsent, NULL, &span) < 0 && errno == EAGAIN);
    WAITS(usleep(WAIT_US) == 0);
    WAITS(nanosleep(&span, NULL) == 0);
    WAITS(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &end, NULL) == 0);
}

static void *wait_in_every_way(void *index) {
    if (!index) CHECK(poll(NULL, 0, 2000) == 0);
    for (int round = 0; index && round < 5; round++) {
        wait_on_descriptors();
        wait_on_others();
    }
    return NULL;
}

SCENARIO(timed_waits) {
    in_threads(5, wait_in_every_way);
    printf("%d waits\n", waits);
}

// A signal that is sent to a thread as it runs can arrive when it has just gone to sleep.
static void *sleep_between_bursts(void *unused) {
    CHECK(prctl(PR_SET_TIMERSLACK, 1L) == 0);
    for (int round = 0; round < 25000; round++) {
        if (round % 500 == 0) work(0);
        for (double end = clock_ms(CLOCK_MONOTONIC) + round % 41 * 0.001;
             clock_ms(CLOCK_MONOTONIC) < end;)
            continue;
        CHECK(nanosleep(&(struct timespec){0, 30000}, NULL) == 0);
        waits++;
    }
    return unused;
}

SCENARIO(short_sleeps) {
    in_threads(4, sleep_between_bursts);
    printf("%d sleeps\n", waits);
}

// Each new image must find no trace of the sampler in the one before.
SCENARIO(reexecs) {
    sigset_t set;
    CHECK(sigpending(&set) == 0 && sigisemptyset(&set));
    CHECK(sigprocmask(SIG_BLOCK, NULL, &set) == 0 && sigisemptyset(&set));
    CHECK(dup(0) == 3 && close(3) == 0);
    int count = arguments[0] ? atoi(arguments[0]) : 0;
    work(count % 8 * 0.2);
    char text[16];
    snprintf(text, sizeof text, "%d", count + 1);
    if (count < 1000) CHECK(execl(self, self, "reexecs", text, NULL) == 0);
    printf("%d execs\n", count);
}

SCENARIO(child) {
    work(0.5);
}

static void *kept_by_parent;

static void allocate_in_fork_handler(void) {
    free(kept_by_parent);
    kept_by_parent = malloc(1 << 20);
}

static pid_t start_child(int way) {
    char *command[] = {self, "child", NULL};
    pid_t pid = 0;
    if (way == 0) {
        CHECK(posix_spawn(&pid, self, NULL, NULL, command, environ) == 0);
    } else if (way == 1) {
        // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork)
        if (!(pid = vfork())) _exit(execv(self, command));
    } else if (way == 2) {
        if (!(pid = _Fork()))
            _exit(munmap(mmap(NULL, 1 << 20, 3, MAP_PRIVATE | MAP_ANON, -1, 0), 1));
    } else if (!(pid = fork())) {
        work(0.5);
        if (way == 3) _exit(execv(self, command));
        if (way == 4) await_success(start_child(5));
        exit(0);
    }
    return pid;
}

static void *start_children(void *unused) {
    for (int round = 0; round < 120; round++) {
        await_success(start_child(round % 8));
        waits++;
    }
    return unused;
}

SCENARIO(fork_storm) {
    CHECK(pthread_atfork(NULL, NULL, allocate_in_fork_handler) == 0);
    kept_by_parent = malloc(1 << 20);
    pthread_t worker = start_thread(work_until_done, NULL);
    in_threads(4, start_children);
    is_done = 1;
    CHECK(pthread_join(worker, NULL) == 0);
    printf("%d children\n", waits);
}

// A signal during fork makes the kernel start it again, which a long one may never get past.
SCENARIO(forks_when_large) {
    size_t size = (size_t)2 << 30;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 4096) memory[at] = 1;
    for (int round = 0; round < 3; round++) {
        pid_t pid = fork();
        if (!pid) _exit(0);
        await_success(pid);
    }
    work_for_a_while();
    puts("forked");
}

BURNER(first_job)
BURNER(second_job)
BURNER(third_job)
BURNER(fourth_job)

SCENARIO(pool_of_workers) {
    void (*const jobs[])(double) = {first_job, second_job, third_job, fourth_job};
    pid_t workers[4];
    for (int index = 0; index < 4; index++)
        if (!(workers[index] = fork())) {
            jobs[index](200);
            exit(0);
        }
    for (int index = 0; index < 4; index++) await_success(workers[index]);
}

static void *live_briefly(void *index) {
    work((double)((intptr_t)index % 5) * 0.3);
    waits++;
    if ((intptr_t)index % 2) pthread_exit(NULL);
    return NULL;
}

SCENARIO(short_threads) {
    for (int round = 0; round < 20; round++) in_threads(50, live_briefly);
    printf("%d threads\n", waits);
}

static volatile sig_atomic_t ticks, faults;
static char *guarded;
static sigjmp_buf recovery;

static void on_tick(int signal, siginfo_t *info, void *context) {
    CHECK(signal == SIGPROF && info->si_code == SI_KERNEL && context);
    ticks++;
}

// Both uses of the signal: as a collector's write barrier, and as a null check.
static void on_fault(int signal, siginfo_t *info, void *context) {
    CHECK(signal == SIGSEGV && context && (!info->si_addr || info->si_addr == guarded));
    faults++;
    if (!info->si_addr) siglongjmp(recovery, 1);
    CHECK(mprotect(guarded, 1, PROT_READ | PROT_WRITE) == 0);
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, now;
    CHECK(sigaction(signal, &action, NULL) == 0);
    CHECK(sigaction(signal, NULL, &now) == 0 && now.sa_sigaction == handler);
}

SCENARIO(own_timer_and_fault_handler) {
    static char alternate[64 << 10];
    CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
    guarded = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGPROF, on_tick, SA_RESTART);
    handle(SIGSEGV, on_fault, SA_ONSTACK);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    while (faults < 20000) {
        if (faults % 100 == 0) work(2);
        *(volatile char *)guarded = 1;
        CHECK(mprotect(guarded, 1, PROT_NONE) == 0);
        char *volatile nowhere = NULL;
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference)
        if (!sigsetjmp(recovery, 1)) *nowhere = 1;
    }
    while (ticks < 50) work(1);
    printf("%d faults\n", faults);
}

static void on_overflow(int signal, siginfo_t *info, void *context) {
    CHECK(signal == SIGSEGV && info && context);
    faults++;
    siglongjmp(recovery, 1);
}

FRAME static int recurse(int depth) {
    volatile char filler[200];
    filler[0] = 1;
    spin(300);
    return depth < 0 ? 0 : recurse(depth + 1) + filler[0];
}

static void *overflow_again_and_again(void *unused) {
    static char alternate[64 << 10];
    CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
    while (faults < 20000)
        if (!sigsetjmp(recovery, 1)) recurse(0);
    return unused;
}

SCENARIO(recovers_from_stack_overflows) {
    handle(SIGSEGV, on_overflow, SA_ONSTACK);
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, 32 << 10));
    CHECK(!pthread_create(&thread, &attributes, overflow_again_and_again, NULL));
    work_for_a_while();
    CHECK(pthread_join(thread, NULL) == 0);
    printf("%d overflows\n", faults);
}

static void *work_and_expect_no_signal(void *unused) {
    sigset_t all, mask;
    sigfillset(&all);
    int fd = signalfd(-1, &all, SFD_NONBLOCK);
    for (int turn = 0; turn < 200; turn++) {
        work(1);
        CHECK(sigpending(&mask) == 0 && sigisemptyset(&mask));
        CHECK(sigtimedwait(&all, NULL, &(struct timespec){0, 10000}) < 0 && errno == EAGAIN);
        CHECK(read(fd, &(struct signalfd_siginfo){0}, 128) < 0 && errno == EAGAIN);
    }
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
    for (int signal = 1; signal <= SIGRTMAX; signal++)
        if (signal != SIGKILL && signal != SIGSTOP)
            CHECK(sigismember(&mask, signal) == sigismember(&all, signal));
    return unused;
}

SCENARIO(blocks_all_signals) {
    sigset_t all;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
    in_threads(2, work_and_expect_no_signal);
    // Past libc too, and then into a new program that lets them all in.
    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, 8) == 0);
    work_for_a_while();
    CHECK(execl(self, self, "unblocks_all_signals", NULL) == 0);
}

SCENARIO(unblocks_all_signals) {
    sigset_t none;
    sigemptyset(&none);
    CHECK(sigprocmask(SIG_SETMASK, &none, NULL) == 0);
    work_for_a_while();
    puts("survived");
}

// Whatever it opens gets the lowest number, and stays its own.
SCENARIO(closes_all_descriptors) {
    pthread_t worker = start_thread(work_until_done, NULL);
    for (int round = 0; round < 200; round++) {
        if (round % 2) closefrom(3);
        for (int fd = 3; round % 2 == 0 && fd < 1024; fd++) close(fd);
        int ends[2];
        CHECK(pipe2(ends, O_NONBLOCK) == 0 && ends[0] == 3 && ends[1] == 4);
        run_thread(live_briefly, (void *)4);
        work(1);
        CHECK(read(ends[0], &(char){0}, 1) < 0 && errno == EAGAIN);
        CHECK(write(ends[1], "", 1) == 1 && fcntl(5, F_GETFD) < 0);
    }
    is_done = 1;
    CHECK(pthread_join(worker, NULL) == 0);
    CHECK(puts("closing") >= 0 && fflush(stdout) == 0);
    closefrom(0);
    work_for_a_while();
    CHECK(open("/dev/null", O_RDONLY) == 0);
}

enum { COROUTINES = 16, COROUTINE_STACK = 32 << 10, GUARD = 64 << 10 };
static __thread ucontext_t scheduler, *running;

static void count_and_yield(void) {
    for (int turn = 0; turn < 2000; turn++) {
        volatile int canary = turn;
        if (turn % 200 == 0) work(0.5);
        CHECK(swapcontext(running, &scheduler) == 0 && canary == turn);
        waits++;
    }
}

// Each stack lies between two guards, and is unmapped as soon as it is done with.
FRAME static void make_coroutine(ucontext_t *coroutine) {
    CHECK(getcontext(coroutine) == 0);
    char *pages = mmap(NULL, COROUTINE_STACK + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    CHECK(mprotect(pages + GUARD, COROUTINE_STACK, PROT_READ | PROT_WRITE) == 0);
    coroutine->uc_stack = (stack_t){.ss_sp = pages + GUARD, .ss_size = COROUTINE_STACK};
    coroutine->uc_link = &scheduler;
    makecontext(coroutine, count_and_yield, 0);
}

static void *schedule(void *unused) {
    ucontext_t coroutines[COROUTINES];
    for (int index = 0; index < COROUTINES; index++) make_coroutine(&coroutines[index]);
    for (volatile int turn = 0; turn <= 2000; turn++)
        for (running = coroutines; running < coroutines + COROUTINES; running++) {
            CHECK(swapcontext(&scheduler, running) == 0);
            if (turn == 2000) CHECK(munmap(running->uc_stack.ss_sp, COROUTINE_STACK) == 0);
        }
    running = NULL;
    return unused;
}

SCENARIO(coroutines) {
    in_threads(3, schedule);
    printf("%d switches\n", waits);
}
