// Pieces of code, by address. Finding may run in a signal handler; sorting may not.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uintptr_t address; // as in the file
    uint32_t size;
    union {
        uint32_t name;  // of a symbol: an offset into the names
        uint32_t entry; // of unwind information: an offset into its section
    };
} Span;

// Keeps the order of equals. False if memory runs out.
bool spans_sort(Span *spans, size_t count);

// The last that starts at or before `address`, or null.
const Span *spans_find(const Span *spans, size_t count, uintptr_t address);
