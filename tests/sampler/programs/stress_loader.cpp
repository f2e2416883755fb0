#include "stress.h"

#include <atomic>
#include <dlfcn.h>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

static std::atomic<long> loaded, caught, allocated;
static std::mutex mutex;

static void load_and_unload(const char *path) {
    for (int turn = 0; turn < 3000; turn++, loaded++) {
        void *library = dlopen(path, turn % 2 ? RTLD_LAZY : RTLD_NOW);
        CHECK(library);
        reinterpret_cast<void (*)(double)>(dlsym(library, "plugin_work"))(0.01);
        CHECK(dlclose(library) == 0);
    }
}

FRAME void throw_from(int depth) {
    if (depth < 0) return;
    std::string unwound(3000, 'x');
    if (!depth) throw std::runtime_error(unwound);
    throw_from(depth - 1);
}

static void throw_and_catch() {
    for (int turn = 0; turn < 20000; turn++) try {
            std::lock_guard<std::mutex> guard(mutex);
            throw_from(turn % 8);
        } catch (const std::runtime_error &) {
            caught++;
        }
}

static void allocate() {
    void *blocks[64] = {};
    for (size_t turn = 0, size = 1; turn < 200000; turn++, allocated++) {
        size = size * 7 % 300007;
        if (turn % 2000 == 0) work(0);
        if (turn % 3) free(std::exchange(blocks[turn % 64], nullptr));
        CHECK((blocks[turn % 64] = realloc(blocks[turn % 64], turn % 8 ? size % 999 + 1 : size)));
    }
}

SCENARIO(loads_throws_and_allocates) {
    std::vector<std::thread> threads;
    for (; *arguments; arguments++) {
        threads.emplace_back(load_and_unload, *arguments);
        threads.emplace_back(throw_and_catch);
        threads.emplace_back(allocate);
    }
    for (auto &thread : threads) thread.join();
    printf("%ld %ld %ld\n", loaded.load(), caught.load(), allocated.load());
}
