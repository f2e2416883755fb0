#include "scenario.h"

#include <atomic>
#include <dlfcn.h>
#include <stdexcept>
#include <thread>
#include <vector>

static void *load(const char *path) {
    void *library = dlopen(path, RTLD_LAZY);
    CHECK(library);
    return library;
}

static void work_in(void *library, double ms) {
    reinterpret_cast<void (*)(double)>(dlsym(library, "plugin_work"))(ms);
    CHECK(dlclose(library) == 0);
}

// Prints where each library's function was.
SCENARIO(loads_in_turn) {
    for (; *arguments; arguments++) {
        void *library = load(*arguments);
        printf("%p\n", dlsym(library, "plugin_work"));
        work_in(library, 200);
    }
}

SCENARIO(only_loads) {
    load(arguments[0]);
}

SCENARIO(replaces_after_loading) {
    void *library = load(arguments[0]);
    CHECK(rename(arguments[1], arguments[0]) == 0);
    work_in(library, 200);
}

namespace shop {
template <typename Item> struct Basket {
    FRAME void weigh(double ms) {
        burn(ms);
    }
};
} // namespace shop

SCENARIO(mangled) {
    std::thread([] { shop::Basket<int>().weigh(200); }).join();
}

FRAME void throw_from(int depth) {
    if (depth < 0) return;
    if (!depth) throw std::runtime_error("thrown");
    throw_from(depth - 1);
}

SCENARIO(churns) {
    std::atomic<bool> is_done{false};
    std::vector<std::thread> threads;
    for (; *arguments; arguments++)
        threads.emplace_back([&is_done, path = *arguments] {
            while (!is_done) work_in(load(path), 0.05);
        });
    threads.emplace_back([&] {
        while (!is_done) try {
                throw_from(10);
            } catch (const std::runtime_error &) {
            }
    });
    threads.emplace_back([&] {
        for (size_t size = 1; !is_done; size = size * 7 % 300007) {
            void *volatile block = malloc(size);
            free(block);
        }
    });
    while (clock_ms(CLOCK_PROCESS_CPUTIME_ID) < 4000) usleep(10000);
    is_done = true;
    for (auto &thread : threads) thread.join();
}
