#include "scenario.h"

#include <fcntl.h>
#include <pty.h>
#include <spawn.h>
#include <sys/mman.h>

BURNER(in_parent)
BURNER(in_child)

static int is(const char *one, const char *other) {
    return strcmp(one, other) == 0;
}

SCENARIO(child) {
    CHECK(!arguments[0] || is(getenv("GIVEN"), arguments[0]));
    in_child(100);
}

static void exec_by(const char *way) {
    char *plain[] = {self, "child", NULL}, *checking[] = {self, "child", "yes", NULL};
    char *environment[] = {"GIVEN=yes", NULL};
    if (is(way, "execve")) execve(self, checking, environment);
    if (is(way, "execv")) execv(self, plain);
    if (is(way, "execvp")) execvp(self, plain);
    if (is(way, "execvpe")) execvpe(self, checking, environment);
    if (is(way, "execl")) execl(self, self, "child", NULL);
    if (is(way, "execlp")) execlp(self, self, "child", NULL);
    if (is(way, "execle")) execle(self, self, "child", "yes", NULL, environment);
    if (is(way, "fexecve")) fexecve(open(self, O_RDONLY | O_CLOEXEC), checking, environment);
    if (is(way, "execveat")) execveat(AT_FDCWD, self, checking, environment, 0);
    CHECK(!"exec");
}

// All but `system` start from an empty environment.
SCENARIO(continues_by) {
    const char *way = arguments[0];
    char *command[] = {self, "child", NULL}, line[4096];
    pid_t pid = 0;
    in_parent(100);
    if (is(way, "system")) {
        snprintf(line, sizeof line, "'%s' child", self);
        CHECK(system(line) == 0);
        return;
    }
    clearenv();
    if (is(way, "posix_spawn")) {
        CHECK(posix_spawn(&pid, self, NULL, NULL, command, NULL) == 0);
    } else if (is(way, "posix_spawnp")) {
        CHECK(posix_spawnp(&pid, self, NULL, NULL, command, NULL) == 0);
    } else if (is(way, "vfork")) {
        // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork)
        if (!(pid = vfork())) _exit(execv(self, command));
    } else if (is(way, "fork") || is(way, "forkpty")) {
        if (!(pid = is(way, "fork") ? fork() : forkpty(&(int){0}, NULL, NULL, NULL))) {
            in_child(100);
            _exit(0);
        }
    } else {
        exec_by(way);
    }
    await_success(pid);
}

static void exit_now(int status) {
    _exit(status);
}

static void burn_at_exit(void) {
    in_parent(100);
}

SCENARIO(ends_by) {
    const char *way = arguments[0];
    if (is(way, "atexit")) exit(atexit(burn_at_exit));
    in_parent(100);
    if (is(way, "_exit")) _exit(0);
    if (is(way, "_Exit")) _Exit(0);
    if (is(way, "quick_exit")) quick_exit(0);
    if (is(way, "system call")) syscall(SYS_exit, 7);
    if (is(way, "abort")) abort();
    if (is(way, "handler") && signal(SIGTERM, exit_now) != SIG_ERR) raise(SIGTERM);
}

SCENARIO(survives_failed_exec) {
    pid_t pid = fork();
    if (pid) return await_success(pid);
    CHECK(execl("/", "/", NULL) < 0 && errno == EACCES);
    CHECK(execl("/no/such/file", "file", NULL) < 0 && errno == ENOENT);
    in_child(200);
}

SCENARIO(execs_itself) {
    sigset_t set;
    CHECK(sigpending(&set) == 0 && sigisemptyset(&set));
    CHECK(sigprocmask(SIG_BLOCK, NULL, &set) == 0);
    int left = atoi(arguments[0]);
    CHECK(!arguments[1] || sigismember(&set, SIGURG) == left % 2);
    if (!left) return;
    sigemptyset(&set);
    if (--left % 2) sigfillset(&set);
    CHECK(sigprocmask(SIG_SETMASK, &set, NULL) == 0);
    in_parent(0.5);
    char text[16];
    snprintf(text, sizeof text, "%d", left);
    CHECK(execl(self, self, "execs_itself", text, "again", NULL) == 0);
}

static void *allocate_for_ever(void *unused) {
    for (size_t size = 1;; size = size * 7 % 100003) {
        void *volatile block = malloc(size);
        free(block);
    }
    return unused;
}

static void *work_in_child(void *unused) {
    in_child(5);
    return unused;
}

static void *fork_repeatedly(void *unused) {
    for (int round = 0; round < 40; round++) {
        pid_t pid = fork();
        if (!pid) {
            run_thread(work_in_child, NULL);
            return NULL; // the last thread of the child
        }
        await_success(pid);
    }
    return unused;
}

SCENARIO(forks_among_threads) {
    start_thread(allocate_for_ever, NULL);
    pthread_t other = start_thread(fork_repeatedly, NULL);
    run_thread(fork_repeatedly, NULL);
    CHECK(pthread_join(other, NULL) == 0);
}

SCENARIO(forks_when_large) {
    size_t size = (size_t)512 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    memset(memory, 1, size);
    for (int round = 0; round < 5; round++) {
        pid_t pid = fork();
        if (!pid) _exit(0);
        await_success(pid);
    }
}

// The daemon works until its input ends, then starts a program and says that it is done.
SCENARIO(leaves_a_daemon) {
    int ready[2];
    CHECK(pipe(ready) == 0);
    if (fork()) {
        CHECK(read(ready[0], &(char){0}, 1) == 1);
        return;
    }
    CHECK(daemon(1, 1) == 0);
    in_child(200);
    CHECK(write(ready[1], "", 1) == 1);
    CHECK(read(0, &(char){0}, 1) == 0);
    in_parent(50);
    CHECK(system("echo done") == 0);
}

SCENARIO(works_with_a_child) {
    pid_t pid = fork();
    (pid ? in_parent : in_child)(200);
    dprintf(1, "%d\n", getpid());
    CHECK(read(0, &(char){0}, 1) == 0);
}

SCENARIO(runs_on) {
    in_parent(100);
    usleep(1500000);
    in_child(200);
    CHECK(system("echo done") == 0);
}

SCENARIO(clears_and_runs_a_shell) {
    clearenv();
    CHECK(system("exit") == 0);
}
