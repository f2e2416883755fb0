// A JIT compiler of one function, which describes it in a perf map.
#include "scenario.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>

// push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
static char *function, path[64];

FRAME void called_back(void) {
    burn(200);
}

__attribute__((constructor)) static void generate(void) {
    function = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    memcpy(function, code, sizeof code);
    CHECK(mprotect(function, 4096, PROT_READ | PROT_EXEC) == 0);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path);
    puts(path);
}

static int describe(const char *file, const char *before, const char *name) {
    int fd = open(file, O_WRONLY | O_APPEND | O_CREAT, 0600);
    CHECK(dprintf(fd, "%s%zx %zx %s\n", before, (size_t)function, sizeof code, name) > 0);
    return fd;
}

static void call(void (*callee)(void)) {
    ((void (*)(void (*)(void)))function)(callee);
}

SCENARIO(named) {
    describe(path, "\n\nzz\n0 ffffffffffffffff all\nffffffffffffffff 9 wraps\n1 1\n", arguments[0]);
    call(called_back);
}

// Prints how much of the program's file has been touched, most of which is padding.
#ifdef PADDING
const char padding[PADDING] = {1};

SCENARIO(beside_a_large_program) {
    // Below every library, so that the program is its neighbour.
    function = mmap((void *)0x100000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANON | MAP_FIXED_NOREPLACE, -1, 0);
    CHECK(function != MAP_FAILED);
    memcpy(function, code, sizeof code);
    describe(path, "", "generated");
    call(called_back);
    unsigned char is_mapped[sizeof(uint64_t)];
    int fd = open("/proc/self/pagemap", O_RDONLY);
    size_t touched = 0;
    for (size_t page = 0; page < sizeof padding / 4096; page++) {
        off_t at = (off_t)(((size_t)padding / 4096 + page) * sizeof is_mapped);
        CHECK(pread(fd, is_mapped, sizeof is_mapped, at) == sizeof is_mapped);
        touched += is_mapped[sizeof is_mapped - 1] >> 7;
    }
    fprintf(stderr, "pages touched: %zu\n", touched);
}
#endif

static bool is_written(const char *file, const char *text) {
    static char content[1 << 20];
    int fd = open(file, O_RDONLY);
    ssize_t size = read(fd, content, sizeof content);
    close(fd);
    return size > 0 && memmem(content, (size_t)size, text, strlen(text));
}

// It waits until the recording has the old name.
SCENARIO(reuses_address) {
    describe(path, "", "old_name");
    for (int round = 0; round < 2; round++) {
        call(called_back);
        while (!is_written("rec.jfr", "old_name")) usleep(10000);
        describe(path, "", "new_name");
    }
}

SCENARIO(another_users) {
    CHECK(fchown(describe(path, "", "planted"), 65534, 65534) == 0);
    call(called_back);
}

SCENARIO(left_over) {
    CHECK(futimens(describe(path, "", "planted"), (struct timespec[]){{1, 0}, {1, 0}}) == 0);
    call(called_back);
}

SCENARIO(a_link) {
    describe("elsewhere", "", "planted");
    CHECK(symlink(realpath("elsewhere", NULL), path) == 0);
    call(called_back);
}

SCENARIO(a_pipe) {
    CHECK(mkfifo(path, 0600) == 0);
    call(called_back);
}

// For a recording by pid. The second argument is the file to write, in that root.
SCENARIO(waits_in_a_root) {
    CHECK(chroot(arguments[0]) == 0);
    describe(arguments[1], "", "generated");
    CHECK(fflush(stdout) == 0 && getchar() == '\n');
    call(called_back);
}
