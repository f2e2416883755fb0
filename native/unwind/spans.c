#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/spans.h"

#include "sampler/pages.h"

// A radix sort, since qsort calls malloc. The number of passes is even, so it ends where it began.
bool spans_sort(Span *spans, size_t count) {
    if (!count) return true;
    Span *from = spans, *to = pages_allocate(count * sizeof *spans);
    if (!to) return false;
    uint64_t used_bits = 0;
    for (size_t index = 0; index < count; index++) used_bits |= from[index].address;
    for (unsigned shift = 0; shift < (used_bits >> 32 ? 64 : 32); shift += 8) {
        size_t starts[257] = {0};
        for (size_t index = 0; index < count; index++)
            starts[(from[index].address >> shift & 255) + 1]++;
        for (size_t digit = 1; digit < 256; digit++) starts[digit] += starts[digit - 1];
        for (size_t index = 0; index < count; index++)
            to[starts[from[index].address >> shift & 255]++] = from[index];
        Span *sorted = to;
        to = from;
        from = sorted;
    }
    pages_free(to, count * sizeof *spans);
    return true;
}

const Span *spans_find(const Span *spans, size_t count, uintptr_t address) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (spans[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &spans[low - 1] : NULL;
}

#endif
