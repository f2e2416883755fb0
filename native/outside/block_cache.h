// Serves the small reads of one walk from whole blocks. The objects that a Python stack refers to
// repeat and lie close together, and each call into the kernel makes a stop longer.
#pragma once

#include "unwind/memory.h"

enum { BLOCK_CACHE_SIZE = 32 };

typedef struct {
    size_t count; // of blocks read so far; set it to zero to forget them
    uintptr_t starts[BLOCK_CACHE_SIZE];
    uint8_t blocks[BLOCK_CACHE_SIZE][BLOCK_SIZE];
} BlockCache;

bool block_cache_read(BlockCache *cache, int fd, uintptr_t address, void *out, size_t size);
