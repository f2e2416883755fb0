#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/block_cache.h"

#include "sampler/kernel.h"

// Null if it is unreadable, or the cache is full.
static const uint8_t *find_block(BlockCache *cache, int fd, uintptr_t start) {
    for (size_t slot = 0; slot < cache->count; slot++)
        if (cache->starts[slot] == start) return cache->blocks[slot];
    size_t slot = cache->count;
    if (slot == BLOCK_CACHE_SIZE ||
        read_at(fd, cache->blocks[slot], BLOCK_SIZE, start) != BLOCK_SIZE)
        return NULL;
    cache->starts[cache->count++] = start;
    return cache->blocks[slot];
}

// Whole blocks are the walker's, which keeps them itself.
bool block_cache_read(BlockCache *cache, int fd, uintptr_t address, void *out, size_t size) {
    size_t offset = address % BLOCK_SIZE;
    bool is_small = size < BLOCK_SIZE && offset + size <= BLOCK_SIZE;
    const uint8_t *block = is_small ? find_block(cache, fd, address - offset) : NULL;
    if (block) memcpy(out, block + offset, size);
    return block || (size_t)read_at(fd, out, size, address) == size;
}

#endif
