// Stands for a server: does as each line of its input says, and answers with its pid.
#include "scenario.h"

#include <dirent.h>
#include <poll.h>

BURNER(first)
BURNER(second)
BURNER(third)

static unsigned turn;

// Its stacks hardly ever repeat, so the file grows fast.
FRAME void wander(int depth, double ms);

FRAME void left(int depth, double ms) {
    wander(depth, ms);
}

FRAME void right(int depth, double ms) {
    wander(depth, ms);
}

void wander(int depth, double ms) {
    turn = turn * 1103515245 + 12345;
    if (depth)
        (turn >> 16 & 1 ? left : right)(depth - 1, ms);
    else
        burn(ms);
}

static int count_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static void obey(const char *command, double amount) {
    if (!strcmp(command, "first")) first(amount);
    if (!strcmp(command, "second")) second(amount);
    if (!strcmp(command, "third")) third(amount);
    if (!strcmp(command, "wander"))
        for (double end = cpu_ms() + amount; cpu_ms() < end;) wander(20, 1);
    if (!strcmp(command, "become")) CHECK(setgid((gid_t)amount) == 0 && setuid((uid_t)amount) == 0);
    if (!strcmp(command, "crash")) abort();
    if (!strcmp(command, "descriptors")) CHECK(count_descriptors() == 2 + 3 + 1);
}

// Each line is a command and an amount, perhaps after `child`, `worker` or `exec`.
SCENARIO(serves) {
    if (arguments[0]) {
        obey(arguments[0], atof(arguments[1]));
        printf("%d\n", getpid());
    }
    CHECK(fflush(stdout) == 0);
    char line[100], how[20], command[20], amount[20];
    for (struct pollfd input = {0, POLLIN, 0}; poll(&input, 1, 1000000) == 1;) {
        ssize_t size = read(0, line, sizeof line - 1);
        if (size <= 0) return;
        line[size] = 0;
        CHECK(sscanf(line, "%19s %19s %19s", how, command, amount) == 3);
        if (!strcmp(how, "exec")) execl(self, self, "serves", command, amount, NULL);
        pid_t child = strcmp(how, "self") ? fork() : -1;
        if (child <= 0) obey(command, atof(amount));
        if (!child && !strcmp(how, "child")) exit(0);
        if (child > 0 && !strcmp(how, "worker")) continue;
        if (child > 0) await_success(child);
        printf("%d\n", getpid());
        CHECK(fflush(stdout) == 0);
        // A worker lives as long as the input is open.
        if (!child) exit(poll(&(struct pollfd){0, 0, 0}, 1, -1) != 1);
    }
    CHECK(!"interrupted");
}
