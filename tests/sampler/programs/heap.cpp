// Each scenario prints what it did, as lines of `FUNCTION ALLOCATED LEAKED`, in bytes.
#include "scenario.h"

#include <atomic>
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <new>
#include <sys/mman.h>
#include <thread>
#include <ucontext.h>
#include <vector>

enum : size_t { KB = 1 << 10, MB = 1 << 20 };

static void state(const char *function, size_t allocated, size_t leaked) {
    char line[100];
    int size = snprintf(line, sizeof line, "%s %zu %zu\n", function, allocated, leaked);
    CHECK(write(STDOUT_FILENO, line, size) == size);
}

// The buffers then last through a stall of the disk of about a second.
static void let_writer_catch_up() {
    usleep(150000);
}

template <typename Block> __attribute__((always_inline)) inline Block *used(Block *block) {
    CHECK(block && block != MAP_FAILED);
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

// A function that allocates 24 MB in small blocks, and leaks every other one.
#define WAY(name, allocate, release)                                                               \
    extern "C" FRAME void name() {                                                                 \
        enum { BLOCKS = 24 * MB / size };                                                          \
        for (int index = 0; index < BLOCKS; index++) {                                             \
            auto *block = used(allocate);                                                          \
            if (index % 2) release;                                                                \
        }                                                                                          \
        state(#name, BLOCKS *size, BLOCKS / 2 * size);                                             \
    }

static const size_t size = 4 * KB;
static char text[size];

struct Plain {
    char bytes[size];
};
struct alignas(256) Aligned {
    char bytes[size];
};

FRAME void *posix_aligned() {
    void *block;
    return posix_memalign(&block, 64, size) ? nullptr : block;
}

__attribute__((always_inline)) inline char *map(size_t bytes, int protection = PROT_READ,
                                                void *fixed = nullptr) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (fixed ? MAP_FIXED : 0);
    return static_cast<char *>(used(mmap(fixed, bytes, protection, flags, -1, 0)));
}

WAY(by_malloc, malloc(size), free(block))
WAY(by_calloc, calloc(size / 8, 8), free(block))
WAY(by_realloc, realloc(used(malloc(1)), size), free(realloc(block, 0)))
WAY(by_reallocarray, reallocarray(nullptr, 8, size / 8), free(block))
WAY(by_aligned_alloc, aligned_alloc(64, size), free(block))
WAY(by_memalign, memalign(64, size), free(block))
WAY(by_posix_memalign, posix_aligned(), free(block))
WAY(by_valloc, valloc(size), free(block))
WAY(by_strdup, strdup(text), free(block))
WAY(by_new, new Plain, delete block)
WAY(by_new_array, new char[size], delete[] block)
WAY(by_new_nothrow, new (std::nothrow) Plain, delete block)
WAY(by_new_aligned, new Aligned, delete block)
WAY(by_mmap, map(size), munmap(block, size))

SCENARIO(allocates_in_every_way) {
    memset(text, 'x', size - 1);
    try {
        volatile size_t too_much = SIZE_MAX / 4;
        used(new char[too_much]);
        CHECK(false);
    } catch (const std::bad_alloc &) {
    }
    for (auto way : {by_malloc, by_calloc, by_realloc, by_reallocarray, by_aligned_alloc,
                     by_memalign, by_posix_memalign, by_valloc, by_strdup, by_new, by_new_array,
                     by_new_nothrow, by_new_aligned, by_mmap}) {
        way();
        let_writer_catch_up();
    }
}

extern "C" {
__attribute__((weak)) void *mallocx(size_t, int), *rallocx(void *, size_t, int);
__attribute__((weak)) void dallocx(void *, int), sdallocx(void *, size_t, int);
}

WAY(by_mallocx, mallocx(size, 0), dallocx(block, 0))
WAY(by_rallocx, rallocx(mallocx(1, 0), size, 0), sdallocx(block, size, 0))

SCENARIO(uses_jemalloc_by_name) {
    by_mallocx();
    by_rallocx();
}

#define ONCE(name)                                                                                 \
    extern "C" FRAME void name(size_t bytes) {                                                     \
        free(used(malloc(bytes)));                                                                 \
    }
ONCE(tiny)
ONCE(large)
ONCE(huge)
ONCE(in_short_thread)

// The first two make up exactly one default interval, again and again.
SCENARIO(keeps_a_rhythm) {
    enum { ROUNDS = 20000, TINY_BLOCKS = 64 };
    for (int round = 0; round < ROUNDS; round++) {
        for (int block = 0; block < TINY_BLOCKS; block++) tiny(KB);
        large(448 * KB);
        if (round % 100 == 0) huge(3 * MB);
        if (round % 2000 == 0) let_writer_catch_up();
    }
    state("tiny", ROUNDS * TINY_BLOCKS * KB, 0);
    state("large", ROUNDS * 448 * KB, 0);
    state("huge", ROUNDS / 100 * 3 * MB, 0);
}

SCENARIO(has_short_threads) {
    enum { THREADS = 3000 };
    for (int index = 0; index < THREADS; index++) std::thread(in_short_thread, 256 * KB).join();
    state("in_short_thread", THREADS * 256 * KB, 0);
}

#define STEP(name) extern "C" FRAME void name()

STEP(trimmed) {
    char *start = map(64 * MB);
    CHECK(munmap(start, 8 * MB) == 0 && munmap(start + 32 * MB, 24 * MB) == 0);
    state(__func__, 64 * MB, 32 * MB);
}

STEP(grown) {
    used(mremap(map(4 * KB), 4 * KB, 40 * MB, MREMAP_MAYMOVE));
    state(__func__, 40 * MB, 40 * MB);
}

STEP(shrunk) {
    used(mremap(map(40 * MB), 40 * MB, 10 * MB, 0));
    state(__func__, 50 * MB, 10 * MB);
}

STEP(overlaid) {
    map(16 * MB, PROT_NONE, map(64 * MB));
    state(__func__, 64 * MB, 48 * MB);
}

STEP(reserved) {
    map(16 * MB, PROT_READ | PROT_WRITE, map(1024 * MB, PROT_NONE));
    state(__func__, 16 * MB, 16 * MB);
}

STEP(of_a_file) {
    void *start = used(mmap(nullptr, 8 * MB, PROT_READ, MAP_PRIVATE, open(self, O_RDONLY), 0));
    used(mremap(start, 8 * MB, 64 * MB, MREMAP_MAYMOVE));
    state(__func__, 0, 0);
}

STEP(refused) {
    volatile size_t too_much = SIZE_MAX / 4;
    char *start = map(8 * MB);
    CHECK(munmap(start + 1, 8 * MB) < 0 && errno == EINVAL);
    CHECK(!realloc(used(malloc(8 * MB)), too_much) && errno == ENOMEM);
    CHECK(!malloc(too_much) && errno == ENOMEM);
    errno = EDOM;
    free(used(malloc(8 * MB)));
    CHECK(errno == EDOM);
    state(__func__, 24 * MB, 16 * MB);
}

SCENARIO(maps_and_unmaps) {
    for (auto step : {trimmed, grown, shrunk, overlaid, reserved, of_a_file, refused}) step();
}

static std::atomic<void *> shelf[64];

STEP(passed_around) {
    for (unsigned turn = 0; turn < 5000; turn++) {
        void *block = shelf[turn * 7 % 64].exchange(nullptr);
        free(shelf[turn % 64].exchange(used(realloc(block, 100 + turn % 3 * 100))));
    }
}

SCENARIO(frees_in_other_threads) {
    used(malloc(1));
    std::vector<std::thread> threads;
    for (int index = 0; index < 4; index++) threads.emplace_back(passed_around);
    for (auto &thread : threads) thread.join();
    for (auto &block : shelf) free(block);
}

static void *inherited[32];

STEP(before_fork) {
    for (auto &block : inherited) block = used(malloc(MB));
    state(__func__, 32 * MB, 32 * MB);
}

STEP(in_child) {
    for (auto &block : inherited) free(block);
    for (auto &block : inherited) block = used(malloc(MB));
    for (int index = 0; index < 16; index++) free(inherited[index]);
    state(__func__, 32 * MB, 16 * MB);
}

// The children free what the parent keeps, and then get the same addresses.
SCENARIO(forks) {
    pthread_atfork(nullptr, nullptr, [] {
        free(inherited[0]);
        inherited[0] = used(malloc(MB));
    });
    before_fork();
    for (int count = 0; count < 2; count++) {
        pid_t child = fork();
        if (!child) {
            in_child();
            _exit(0);
        }
        await_success(child);
    }
}

extern "C" FRAME void *deep_block(int depth) {
    void *block = depth ? deep_block(depth - 1) : malloc(100);
    return used(block);
}

// Deep stacks fill the buffers, while the writer is kept from the processor.
SCENARIO(overflows) {
    std::vector<void *> blocks;
    used(malloc(1));
    for (int index = 0; index < 1000; index++) blocks.push_back(deep_block(0));
    std::vector<std::thread> threads;
    for (int index = 0; index < 8; index++)
        threads.emplace_back([&blocks, index] {
            for (int turn = 0; turn < 1000; turn++) {
                free(deep_block(1500));
                if (turn >= 875) free(blocks[index * 125 + turn - 875]);
            }
        });
    for (auto &thread : threads) thread.join();
}

STEP(churned) {
    static size_t turn;
    // Each at an address of its own, so that no later event hides a missing free.
    char *place = reinterpret_cast<char *>(UINT64_C(0x200000000000)) + ++turn * MB;
    CHECK(munmap(map(MB, PROT_READ, place), MB) == 0);
}

STEP(dripped) {
    used(malloc(MB));
}

// It goes on until it has leaked that often, and is then killed.
SCENARIO(churns_and_drips) {
    for (int drips = atoi(arguments[0]); drips; drips--) {
        for (int turn = 0; turn < 300; turn++) churned();
        dripped();
    }
    raise(SIGKILL);
}

// Takes the sampler, and the options of each recording.
SCENARIO(starts_and_stops) {
    void *library = used(dlopen(*arguments++, RTLD_NOW));
    auto start = reinterpret_cast<int (*)(const char *, void *)>(dlsym(library, "jfrtool_start"));
    auto stop = reinterpret_cast<int (*)(void *)>(dlsym(library, "jfrtool_stop"));
    void *real_malloc = dlsym(RTLD_DEFAULT, "malloc");
    for (int index = 0; index < 2; index++)
        std::thread([] {
            for (;; usleep(100)) large(MB);
        }).detach();
    for (; *arguments; arguments++) {
        CHECK(start(*arguments, nullptr) == 0);
        CHECK(dlsym(RTLD_DEFAULT, "malloc") != real_malloc);
        by_malloc();
        CHECK(stop(nullptr) == 0);
        CHECK(dlsym(RTLD_DEFAULT, "malloc") == real_malloc);
        dripped();
    }
    _exit(0);
}

STEP(near_the_end) {
    large(MB);
}

// The stack has room for malloc, but not for a walk.
SCENARIO(allocates_on_a_full_stack) {
    static ucontext_t caller, coroutine;
    near_the_end();
    CHECK(getcontext(&coroutine) == 0);
    char *stack = map(4 * KB, PROT_READ | PROT_WRITE, map(128 * KB, PROT_NONE) + 64 * KB);
    coroutine.uc_stack = {stack, 0, 2 * KB};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, near_the_end, 0);
    CHECK(swapcontext(&caller, &coroutine) == 0);
}

static void await_order() {
    CHECK(puts("ready") >= 0 && fflush(stdout) == 0 && getchar() == '\n');
}

SCENARIO(frees_on_order) {
    before_fork();
    await_order();
    for (int index = 0; index < 24; index++) free(inherited[index]);
    dripped();
    await_order();
}

SCENARIO(loads_a_library) {
    void *library = used(dlopen(arguments[0], RTLD_LAZY));
    reinterpret_cast<void (*)()>(used(dlsym(library, "plugin_run")))();
}
