#include "scenario.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

BURNER(before)
BURNER(work)

SCENARIO(sees_no_descriptors) {
    work(300);
    for (int fd = 3; fd < 1024; fd++) CHECK(fcntl(fd, F_GETFD) < 0);
}

SCENARIO(closes_everything) {
    before(100);
    for (int fd = 0; fd < 1024; fd++) close(fd);
    usleep(300000);
    work(300);
}

SCENARIO(overwrites_everything) {
    int file = open("decoy", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (int fd = 3; fd < 1000; fd++) CHECK(dup2(file, fd) == fd);
    work(300);
    usleep(300000);
    struct stat status;
    for (int fd = 3; fd < 1000; fd++) CHECK(fstat(fd, &status) == 0 && status.st_size == 0);
}

SCENARIO(closes_a_pipe) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t pid = fork();
    close(ends[1]);
    CHECK(read(ends[0], &(char){0}, 1) == 0); // hangs if any copy of the other end is left
    if (pid) return await_success(pid);
    work(300);
}

SCENARIO(limits_file_size) {
    struct rlimit limit = {.rlim_cur = (rlim_t)atol(arguments[0]), .rlim_max = RLIM_INFINITY};
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    work(2000);
}

SCENARIO(has_no_timers_left) {
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}) == 0);
    pid_t pid = fork();
    if (pid) return await_success(pid);
    work(300);
}

SCENARIO(enters_a_user_namespace) {
    before(100);
    CHECK(unshare(CLONE_NEWUSER) == 0);
    work(300);
}

SCENARIO(changes_folder) {
    CHECK(chdir("/") == 0);
    pid_t pid = fork();
    if (pid) return await_success(pid);
    work(300);
}

SCENARIO(drops_privileges) {
    CHECK(setgid(65534) == 0 && setuid(65534) == 0);
    work(300);
    pid_t pid = fork();
    if (!pid) execlp("true", "true", NULL);
    await_success(pid);
}

static void install_filter(uint32_t verdict, char **calls) {
    struct sock_filter steps[32] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
    unsigned short count = 1;
    for (; *calls; calls++) {
        steps[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, atoi(*calls), 0, 1);
        steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET, verdict);
    }
    steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                  &(struct sock_fprog){count, steps}) == 0);
}

// Takes a scenario, and the numbers of the system calls that it must do without.
SCENARIO(denies) {
    install_filter(SECCOMP_RET_ERRNO | EPERM, arguments + 1);
    CHECK(execl(self, self, arguments[0], NULL) == 0);
}

SCENARIO(kills_on) {
    before(100);
    install_filter(SECCOMP_RET_KILL_PROCESS, arguments);
    work(100);
    CHECK(execl(self, self, "sees_no_descriptors", NULL) == 0);
}

SCENARIO(kills_its_thread_on) {
    install_filter(SECCOMP_RET_KILL_THREAD, arguments);
    work(300);
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    syscall(atol(arguments[0]));
}
