// Workloads for wall, fast cpu and perf events. Each prints its own truth as `name value` lines.
#include "scenario.h"

#include <alloca.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>

BURNER(work)

static void report(const char *name, double value) {
    printf("%s %f\n", name, value);
    fflush(stdout);
}

#define TIMED(function, ...)                                                                       \
    do {                                                                                           \
        double start = now_ms();                                                                   \
        function(__VA_ARGS__);                                                                     \
        report(#function, now_ms() - start);                                                       \
    } while (0)

static void sleep_us(long us) {
    CHECK(nanosleep(&(struct timespec){us / 1000000, us % 1000000 * 1000}, NULL) == 0);
}

FRAME void in_nanosleep(int ms) {
    sleep_us(ms * 1000L);
}

FRAME void in_poll(int ms) {
    CHECK(poll(NULL, 0, ms) == 0);
}

FRAME void in_select(int ms) {
    CHECK(select(0, NULL, NULL, NULL, &(struct timeval){0, ms * 1000L}) == 0);
}

FRAME void in_semaphore(int ms) {
    sem_t semaphore;
    struct timespec end;
    sem_init(&semaphore, 0, 0);
    clock_gettime(CLOCK_REALTIME, &end);
    long ns = end.tv_nsec + ms * 1000000L;
    end = (struct timespec){end.tv_sec + ns / 1000000000, ns % 1000000000};
    CHECK(sem_timedwait(&semaphore, &end) != 0 && errno == ETIMEDOUT);
}

FRAME void in_epoll(int ms) {
    int fd = epoll_create1(0);
    CHECK(epoll_wait(fd, &(struct epoll_event){0}, 1, ms) == 0);
    close(fd);
}

FRAME void in_recv(int ms) {
    int ends[2];
    struct timeval timeout = {0, ms * 1000L};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    CHECK(recv(ends[0], &(char){0}, 1, 0) < 0 && errno == EAGAIN);
    close(ends[0]);
    close(ends[1]);
}

static void (*const waits[])(int) = {in_nanosleep, in_poll,  in_select,
                                     in_semaphore, in_epoll, in_recv};

SCENARIO(timed_waits) {
    for (int each = 0; each < 30; each++) {
        work(1);
        waits[each % 6](20);
    }
}

SCENARIO(short_sleeps) {
    for (long turn = atol(arguments[0]); turn; turn--) {
        for (double end = now_ms() + (double)(turn * 37 % 60) / 1000; now_ms() < end;) continue;
        sleep_us(30);
    }
}

// Leaves frame records all over the stack below.
FRAME int litter(int depth) {
    static int (*volatile again)(int) = litter;
    return depth ? (depth % 2 ? again(depth - 1) : litter(depth - 1)) + 1 : 0;
}

FRAME void with_large_frame(int ms) {
    char unused[20000];
    __asm__ volatile("" : : "r"(unused) : "memory");
    CHECK(poll(NULL, 0, ms) == 0);
}

FRAME void with_growing_frame(int ms) {
    __asm__ volatile("" : : "r"(alloca((size_t)ms * 64)) : "memory");
    CHECK(poll(NULL, 0, ms) == 0);
}

FRAME void through_pointer(void (*wait)(int), int ms) {
    litter(500);
    wait(ms);
}

FRAME void in_vfork(int ms) {
    // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork)
    if (!vfork()) _exit(poll(NULL, 0, ms)); // NOLINT(clang-analyzer-unix.Vfork)
    CHECK(wait(NULL) > 0);
}

SCENARIO(blocks_everywhere) {
    for (int turn = 0; turn < 4; turn++) {
        for (int each = 0; each < 6; each++) through_pointer(waits[each], 25);
        through_pointer(with_large_frame, 25);
        litter(500);
        with_growing_frame(25);
        in_vfork(25);
    }
}

SCENARIO(sleeps_and_works) {
    TIMED(in_poll, 1000);
    TIMED(work, 1000);
    TIMED(in_nanosleep, 1200);
}

static void *compete(void *unused) {
    TIMED(work, 500);
    return unused;
}

SCENARIO(shares_one_cpu) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    pthread_t threads[3];
    for (int each = 0; each < 3; each++) threads[each] = start_thread(compete, NULL);
    for (int each = 0; each < 3; each++) pthread_join(threads[each], NULL);
}

static void *nap(void *unused) {
    TIMED(in_nanosleep, 1000);
    return unused;
}

SCENARIO(many_sleepers) {
    pthread_t threads[400];
    for (int each = 0; each < 400; each++) threads[each] = start_thread(nap, NULL);
    for (int each = 0; each < 400; each++) pthread_join(threads[each], NULL);
}

SCENARIO(sleeps_as_another_user) {
    pid_t pid = fork();
    if (pid) return await_success(pid);
    CHECK(setgid(65534) == 0 && setuid(65534) == 0);
    TIMED(in_nanosleep, 1000);
}

FRAME void in_user_mode(double ms) {
    for (double end = cpu_ms() + ms; cpu_ms() < end;) spin(1000000);
}

FRAME void in_kernel_mode(double ms) {
    static char buffer[1 << 16];
    int fd = open("/dev/urandom", O_RDONLY);
    for (double end = cpu_ms() + ms; cpu_ms() < end;)
        CHECK(read(fd, buffer, sizeof buffer) == sizeof buffer);
    close(fd);
}

SCENARIO(uses_both_modes) {
    in_user_mode(600);
    in_kernel_mode(600);
}

static void *use_both_modes(void *unused) {
    uses_both_modes(NULL);
    return unused;
}

// A user's allowance is shared by all of their perf events.
SCENARIO(exhausts_locked_memory) {
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .exclude_kernel = 1};
    for (size_t pages = 1 << 14; pages;) {
        int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
        CHECK(fd >= 0);
        size_t size = (pages + 1) * (size_t)sysconf(_SC_PAGESIZE);
        if (mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED) pages /= 2;
        close(fd);
    }
    run_thread(use_both_modes, NULL);
}

FRAME void touch_pages(long count) {
    long page = sysconf(_SC_PAGESIZE);
    size_t size = (size_t)(count * page);
    volatile char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (long each = 0; each < count; each++) memory[each * page] = 1;
    munmap((void *)memory, size);
}

FRAME void fill_pages_in_one_call(long count) {
    size_t size = (size_t)(count * sysconf(_SC_PAGESIZE));
    char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    CHECK(read(open("/dev/zero", O_RDONLY), memory, size) == (ssize_t)size);
}

SCENARIO(faults) {
    touch_pages(5000);
    fill_pages_in_one_call(3000);
    work(300);
}

static void *touch_a_few(void *unused) {
    touch_pages(10);
    return unused;
}

SCENARIO(faults_in_short_threads) {
    for (int each = 0; each < 1000; each++) run_thread(touch_a_few, NULL);
}

SCENARIO(faults_in_a_child) {
    pid_t pid = fork();
    if (pid) return await_success(pid);
    for (int fd = 0; fd < 1024; fd++) close(fd);
    touch_pages(2000);
}

static double switches(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (double)(usage.ru_nvcsw + usage.ru_nivcsw);
}

SCENARIO(switches_often) {
    double before = switches();
    for (int each = 0; each < 300; each++) in_nanosleep(1);
    report("switches", switches() - before);
}

volatile long watched;

FRAME void called(void) {
    watched = 1;
    syscall(SYS_getppid);
}

SCENARIO(calls_often) {
    for (int left = arguments[0] ? atoi(arguments[0]) : 700; left; left--) called();
}

static volatile sig_atomic_t traps;

static void count_trap(int number) {
    traps += number == SIGTRAP;
}

SCENARIO(handles_traps) {
    CHECK(signal(SIGTRAP, count_trap) == SIG_DFL);
    for (int each = 0; each < 300; each++) {
        in_kernel_mode(1);
        raise(SIGTRAP);
    }
    CHECK(traps == 300);
}

static void block_all(void) {
    sigset_t all;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
}

SCENARIO(dies_of_a_trap) {
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    if (arguments[0]) block_all();
    work(50);
    __asm__ volatile("int3");
}

static void crash_again(int number) {
    in_kernel_mode(20);
    signal(number, SIG_DFL);
    raise(number);
}

SCENARIO(dies_of_a_trap_in_its_handler) {
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    CHECK(sigaction(SIGTRAP, &(struct sigaction){.sa_handler = crash_again}, NULL) == 0);
    work(50);
    __asm__ volatile("int3");
}

SCENARIO(works_with_signals_blocked) {
    block_all();
    uses_both_modes(arguments);
}

SCENARIO(resets_actions_past_libc) {
    for (long number = 1; number < 65; number++)
        syscall(SYS_rt_sigaction, number, (long[4]){0}, NULL, 8L);
    in_kernel_mode(150);
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    CHECK(sigset(SIGTRAP, SIG_DFL) == SIG_DFL);
    CHECK(ssignal(SIGTRAP, SIG_DFL) == SIG_DFL);
    in_kernel_mode(150);
}

// As a runtime does that has no use for libc.
SCENARIO(resets_actions_by_instruction) {
    for (long signal = 1; signal < 65; signal++) {
        long number = SYS_rt_sigaction;
        register long size __asm__("r10") = 8;
        if (signal != SIGURG)
            __asm__ volatile("syscall"
                             : "+a"(number)
                             : "D"(signal), "S"((long[4]){0}), "d"(0L), "r"(size)
                             : "rcx", "r11", "memory");
    }
    in_kernel_mode(300);
}

static char readings[1 << 20];

FRAME void read_zeros(int fd) {
    CHECK(read(fd, readings, sizeof readings) > 0);
}

FRAME void read_noise(int fd) {
    CHECK(read(fd, readings, sizeof readings / 64) > 0);
}

// Both enter the kernel at one instruction, with one stack pointer.
SCENARIO(reads_two_devices) {
    int zeros = open("/dev/zero", O_RDONLY), noise = open("/dev/urandom", O_RDONLY);
    while (cpu_ms() < 1000) {
        read_zeros(zeros);
        read_noise(noise);
    }
}

static int has_perf_event(void) {
    static int looks;
    CHECK(++looks < 1000000);
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    int found = 0;
    while (fgets(line, sizeof line, maps)) found |= strstr(line, "perf_event") != NULL;
    fclose(maps);
    return found;
}

// The parent, as a debugger, must see no trap once the sampler has noticed it.
SCENARIO(is_debugged) {
    int status;
    pid_t pid = fork();
    if (!pid) {
        while (!has_perf_event()) continue;
        CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
        while (has_perf_event()) continue;
        raise(SIGUSR1);
        in_user_mode(300);
        return;
    }
    int is_noticed = 0;
    while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status)) {
        long number = WSTOPSIG(status);
        CHECK(!is_noticed || number != SIGTRAP);
        is_noticed |= number == SIGUSR1;
        ptrace(PTRACE_CONT, pid, 0, number == SIGURG ? number : 0);
    }
    CHECK(is_noticed && status == 0);
}

SCENARIO(unblocks_signals) {
    sigset_t none;
    sigemptyset(&none);
    CHECK(sigprocmask(SIG_SETMASK, &none, NULL) == 0);
}

// Takes a build of this program that cannot be recorded.
SCENARIO(execs_with_signals_blocked) {
    for (int each = 0; each < 20; each++) {
        pid_t pid = fork();
        if (!pid) {
            while (!has_perf_event()) continue;
            block_all();
            CHECK(execl(arguments[0], arguments[0], "unblocks_signals", NULL) == 0);
        }
        await_success(pid);
    }
}

SCENARIO(execs_past_libc) {
    work(10);
    char *command[] = {"/bin/true", NULL}, *environment[] = {NULL};
    for (int each = 0; each < 40; each++) {
        pid_t pid = fork();
        if (!pid) {
            while (!has_perf_event()) continue;
            long number = SYS_execve;
            __asm__ volatile("syscall"
                             : "+a"(number)
                             : "D"(command[0]), "S"(command), "d"(environment)
                             : "rcx", "r11", "memory");
            CHECK(0);
        }
        await_success(pid);
    }
}
