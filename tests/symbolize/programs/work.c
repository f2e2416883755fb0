// Spends its time in nested inlined calls, some from a header, and in a function of another unit.
#include <time.h>

#include "mix.h"

unsigned long elsewhere(unsigned long state);
volatile unsigned long sink;

INLINE unsigned long middle(unsigned long state) {
    for (int round = 0; round < 50000; round++) {
        state = mix(state);
        sink = state;
    }
    return elsewhere(state) + 1;
}

__attribute__((noinline)) static unsigned long outer(unsigned long state) {
    state = middle(state);
    return state + 1;
}

int main(void) {
    while (clock() < CLOCKS_PER_SEC / 5) sink = outer(sink | 1);
    return 0;
}
