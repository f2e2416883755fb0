// A tiny program with varied frames, from which the walker's fuzzer starts.
#include <stdint.h>

__attribute__((noinline)) long leaf(long value) {
    return value * 3;
}

__attribute__((noinline)) long returns_early(long value) {
    return value < 1 ? 0 : leaf(value) + returns_early(value - 1) * value;
}

__attribute__((noinline)) long is_realigned(long size, long a, long b, long c, long d, long e,
                                            long f) {
    _Alignas(64) volatile char aligned[64];
    volatile char variable[size];
    aligned[0] = variable[0] = (char)(a + b + c + d + e + f);
    return leaf(aligned[0]) + variable[0];
}

void _start(void) {
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
    __asm__(".cfi_undefined rip");
#endif
    for (;;) is_realigned(returns_early(3), 1, 2, 3, 4, 5, 6);
}

#ifdef GO_TABLE
// Two functions, of which the second switches stacks.
__attribute__((section(".gopclntab"), used)) static const struct {
    uint32_t magic;
    uint8_t sizes[4];
    uint64_t header[8];
    char names[16];
    uint8_t frame_sizes[8];
    uint32_t rows[6], records[2][11];
} table = {0xfffffff1,
           {0, 0, 1, 8},
           {2, 0, 0, 72, 88, 88, 88, 96},
           "main.a\0main.b",
           {0, 2, 4, 32, 100, 0},
           {0, 24, 64, 68, 160},
           {{0, 0, 0, 0, 1}, {64, 7, 0, 0, 1, [10] = 2 << 8}}};
#endif
