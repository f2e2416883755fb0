#include <time.h>

volatile unsigned long sink;

namespace shapes {
template <typename Number> struct Mixer {
    Number state;
    __attribute__((always_inline)) void stir() { state = (state ^ state >> 7) * 0x9E3779B1; }
    __attribute__((noinline)) Number run() {
        for (int round = 0; round < 50000; round++) stir();
        return state;
    }
};
} // namespace shapes

int main() {
    auto step = [](unsigned long seed) __attribute__((noinline)) {
        return shapes::Mixer<unsigned long>{seed}.run() + 1;
    };
    while (clock() < CLOCKS_PER_SEC / 5) sink = step(sink | 1);
}
