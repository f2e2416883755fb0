#include <time.h>

#ifndef METHOD
#define METHOD run
#endif

volatile unsigned long sink;

namespace shapes {
template <typename Number> struct Mixer {
    Number state;
    __attribute__((always_inline)) void stir() {
        state = (state ^ state >> 7) * 0x9E3779B1;
    }
    __attribute__((noinline)) Number run() {
        for (int round = 0; round < 50000; round++) stir();
        return state;
    }
    __attribute__((always_inline)) Number next() {
        return run() + 1;
    }
};
} // namespace shapes

int main() {
    // gcc describes this code inside the closure's class, unless it makes a clone of it.
    auto step = [](unsigned long seed) __attribute__((noipa)) {
        return shapes::Mixer<unsigned long>{seed}.METHOD() + 1;
    };
    while (clock() < CLOCKS_PER_SEC / 5) sink = step(sink | 1);
}
