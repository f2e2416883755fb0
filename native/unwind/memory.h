// How the walker reads its target: by copying, so that a bad address is an error and not a fault.
// All of this may run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// An address space, or a file whose offsets serve as addresses.
typedef struct Memory {
    bool (*read)(const struct Memory *memory, uintptr_t address, void *out, size_t size);
    uintptr_t handle;
} Memory;

// This process, with `base` as address zero.
Memory own_memory(uintptr_t base);
Memory file_memory(int fd);

static inline bool memory_read(const Memory *memory, uintptr_t address, void *out, size_t size) {
    return memory->read(memory, address, out, size);
}

// No CPU has smaller pages, so a block is readable as a whole or not at all.
enum { BLOCK_SIZE = 4096, CACHED_BLOCKS = 8 };

// Copies of the blocks read last. They go stale, so each walk resets the view.
typedef struct {
    const Memory *memory;
    uintptr_t addresses[CACHED_BLOCKS];
    unsigned latest, next_victim;
    uint8_t blocks[CACHED_BLOCKS][BLOCK_SIZE];
} View;

void view_reset(View *view, const Memory *memory);
// The copy of the block around `address`, valid until the next read; null if it is unreadable.
const uint8_t *view_block(View *view, uintptr_t address);
bool view_read_blocks(View *view, uintptr_t address, void *out, size_t size);
// False if the string is unreadable or does not fit.
bool view_string(View *view, uintptr_t address, char *out, size_t capacity);

static inline bool view_read(View *view, uintptr_t address, void *out, size_t size) {
    size_t offset = address % BLOCK_SIZE;
    if (address - offset != view->addresses[view->latest] || size > BLOCK_SIZE - offset)
        return view_read_blocks(view, address, out, size);
    memcpy(out, view->blocks[view->latest] + offset, size);
    return true;
}

#define VIEW_READ(view, address, out) view_read(view, address, out, sizeof *(out))
