#include "mix.h"

extern volatile unsigned long sink;

#define TEN(code) code code code code code code code code code code

// With --gc-sections its debug information stays, at address 0, and overlaps the real code.
void discarded(void) {
    TEN(TEN(TEN(sink = mix(sink);)))
}

// It has a namesake in work.c.
__attribute__((noinline)) static unsigned long outer(unsigned long state) {
    for (int round = 0; round < 50000; round++) state = mix(state);
    return state;
}

unsigned long elsewhere(unsigned long state) {
    state = outer(state);
    // The call is the last instruction of its line, so its return address is on the next one.
    __asm__ volatile("nop");
    return state;
}
