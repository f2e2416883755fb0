// The sampler's memory. It never uses malloc, whose locks the program may hold when it is sampled
// or when it exits from a signal handler. A forked child does not inherit these pages.
// All of this may run in a signal handler.
#pragma once

#include <stddef.h>

// Zeroed memory, or null.
void *pages_allocate(size_t size);
// `pages` may be null. Returns null, and leaves `pages` alone, if memory runs out.
void *pages_grow(void *pages, size_t size, size_t new_size);
void pages_free(void *pages, size_t size);
