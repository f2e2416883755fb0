#define INLINE static inline __attribute__((always_inline))

INLINE unsigned long mix(unsigned long state) {
    state ^= state << 13;
    state ^= state >> 7;
    return state * 0x9E3779B97F4A7C15;
}
