// Targets for sampling from outside. Most say `ready`, and begin when a line comes on stdin.
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>

static void say(const char *line) {
    CHECK(dprintf(STDOUT_FILENO, "%s\n", line) > 0);
}

FRAME void await_line(void) {
    char byte;
    CHECK(read(STDIN_FILENO, &byte, 1) >= 0);
}

static void await_start(void) {
    say("ready");
    await_line();
}

BURNER(heavy)
BURNER(light)

FRAME void descend(int depth, size_t frame_size, double ms) {
    char *room = __builtin_alloca(frame_size);
    __asm__ volatile("" : : "r"(room) : "memory");
    if (depth > 1)
        descend(depth - 1, frame_size, ms);
    else
        burn(ms);
}

FRAME void *late_thread(void *unused) {
    prctl(PR_SET_NAME, "late");
    light(300);
    return unused;
}

FRAME void on_signal(int signal) {
    (void)signal;
    light(200);
}

SCENARIO(works) {
    await_start();
    heavy(600);
    run_thread(late_thread, NULL);
    descend(20, 16, 200);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
}

SCENARIO(works_at_once) {
    heavy(400);
    exit(arguments[0] ? atoi(arguments[0]) : 0);
}

SCENARIO(works_forever) {
    say("ready");
    for (;;) heavy(10);
}

SCENARIO(goes_deep) {
    await_start();
    for (int round = 0; round < 10; round++) {
        descend(300, 1024, 30);
        descend(100, 2048, 30);
    }
}

FRAME void in_kernel(double ms) {
    static char block[1 << 20];
    int zero = open("/dev/zero", O_RDONLY);
    for (double end = cpu_ms() + ms; cpu_ms() < end;) CHECK(read(zero, block, sizeof block) > 0);
}

SCENARIO(calls_the_kernel) {
    await_start();
    in_kernel(800);
}

SCENARIO(forks) {
    if (arguments[0]) await_start();
    pid_t child = fork();
    if (!child) {
        light(600);
        _exit(0);
    }
    heavy(400);
    await_success(child);
}

SCENARIO(works_and_execs) {
    await_start();
    light(300);
    execv(arguments[0], arguments);
    CHECK(!"exec");
}

#ifndef IS_STATIC
static void (*load_plugin(const char *path))(double) {
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    return (void (*)(double))dlsym(plugin, "plugin_work");
}

SCENARIO(loads_late) {
    await_start();
    light(100);
    load_plugin(arguments[0])(300);
}

SCENARIO(loads_early) {
    void (*work)(double) = load_plugin(arguments[0]);
    await_start();
    work(300);
}
#endif

FRAME void *works_alone(void *unused) {
    await_start();
    heavy(400);
    return unused;
}

SCENARIO(loses_main_thread) {
    start_thread(works_alone, NULL);
    pthread_exit(NULL);
}

FRAME void *sleeper(void *name) {
    prctl(PR_SET_NAME, name);
    for (;;) pause();
    return NULL;
}

FRAME void *poller(void *unused) {
    prctl(PR_SET_NAME, "\033[2Jpoll\ner");
    CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1) > 0);
    return unused;
}

static atomic_bool is_spinning;

FRAME void keep_spinning(void) {
    for (is_spinning = true;;) spin(1000);
}

FRAME void *spinner(void *unused) {
    prctl(PR_SET_NAME, "spinner");
    keep_spinning();
    return unused;
}

// With an argument, no thread runs.
SCENARIO(has_threads) {
    start_thread(sleeper, "first");
    start_thread(sleeper, "second");
    if (arguments[0]) start_thread(poller, NULL);
    if (!arguments[0]) start_thread(spinner, NULL);
    while (!arguments[0] && !is_spinning) usleep(1000);
    await_start();
}

SCENARIO(execs_among_spinners) {
    if (!arguments[1]) await_start();
    char rest[16];
    if (snprintf(rest, sizeof rest, "%d", atoi(arguments[0]) - 1) < 0 || *rest == '-') return;
    for (int count = 0; count < 3; count++) start_thread(spinner, NULL);
    usleep(60000);
    execl(self, self, "execs_among_spinners", rest, "again", NULL);
    CHECK(!"exec");
}

static volatile sig_atomic_t signal_count;

static void count_signal(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)context;
    CHECK(info->si_code == SI_QUEUE && info->si_value.sival_int == signal_count);
    signal_count++;
}

// Each wait begins just after the thread was running, which is when a stop may be on its way.
SCENARIO(waits_between_bursts) {
    int pair[2], poll = epoll_create1(0);
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0);
    struct timeval patience = {0, 1};
    CHECK(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0);
    sigset_t none;
    sigemptyset(&none);
    await_start();
    for (int round = 0; round < 1500; round++) {
        spin(round * 7919 % 400000);
        if (round % 10 == 0)
            CHECK(recv(pair[0], &(char){0}, 1, 0) < 0 && errno == EAGAIN);
        else if (round % 2)
            CHECK(epoll_wait(poll, &(struct epoll_event){0}, 1, 1) == 0);
        else
            CHECK(sigtimedwait(&none, NULL, &(struct timespec){0, 50000}) < 0 && errno == EAGAIN);
    }
}

// Each must have come, with its value, by the time that the call returns.
SCENARIO(signals_itself) {
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO},
              NULL);
    await_start();
    for (int sent = 0; sent % 1000 || cpu_ms() < 700; sent++) {
        CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = sent}) == 0);
        CHECK(signal_count == sent + 1);
    }
}

// Nothing ever answers for this folder. The main thread is in calls that a stop does not cut short.
SCENARIO(has_hung_folder) {
    enum { SIZE = 256 << 20 };
    char options[80];
    CHECK(snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0",
                   open("/dev/fuse", O_RDWR)) > 0);
    CHECK(mount("hung", arguments[0], "fuse", 0, options) == 0);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    start_thread(sleeper, "first");
    say("ready");
    for (int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;;)
        CHECK(munmap(mmap(NULL, SIZE, PROT_READ | PROT_WRITE, flags, -1, 0), SIZE) == 0);
}

SCENARIO(takes_pid) {
    pid_t pid = atoi(arguments[0]);
    struct clone_args how = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
    long child = syscall(SYS_clone3, &how, sizeof how);
    if (child) await_success((pid_t)child);
    if (child) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    say("ready");
    for (;;) light(10);
}

SCENARIO(hides) {
    prctl(PR_SET_DUMPABLE, 0);
    await_start();
}

// Runs a command to which the system calls with these numbers, joined by commas, are denied.
SCENARIO(denies) {
    for (char *number = strtok(arguments[0], ","); number; number = strtok(NULL, ",")) {
        struct sock_filter code[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)atoi(number), 0, 1),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
        CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) == 0);
    }
    execvp(arguments[1], arguments + 1);
    CHECK(!"exec");
}
