// How the walker reads its target, so that a bad address is an error and not a fault. Memory is
// copied by the kernel, unless it is in this process and no other thread can unmap it.
// All of this may run in a signal handler, and may change errno.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>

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

// Puts them one after the other. In this process it takes one system call.
bool memory_read_pieces(const Memory *memory, const struct iovec *pieces, size_t count,
                        uint8_t *out);

// Whether an aligned word is readable and has this value. In this process, far quicker than a read.
bool memory_holds(const Memory *memory, uintptr_t address, uint32_t value);

typedef struct {
    uintptr_t start, end;
} Range;

static inline bool range_has(Range range, uintptr_t address) {
    return address >= range.start && address < range.end;
}

// No CPU has smaller pages, so a block is readable as a whole or not at all.
enum { BLOCK_SIZE = 4096, CACHED_BLOCKS = 8 };

// The blocks read last: copies, or the blocks themselves where they are in the calling thread's
// own stack or a pinned range. They go stale, so each walk resets the view.
typedef struct {
    uintptr_t latest_address;
    const uint8_t *latest;
    const Memory *memory;
    unsigned block_count, pin_count;
    struct {
        uintptr_t address;
        const uint8_t *content;
    } blocks[CACHED_BLOCKS];
    Range pins[4], trusted, trusted_stack, probed;
    uint8_t copies[CACHED_BLOCKS][BLOCK_SIZE];
} View;

void view_reset(View *view, const Memory *memory);
// Promises that no other thread unmaps or protects this range until the next reset, so that it
// need not be copied. It need not be readable. Only the last four pins count.
void view_pin(View *view, Range range);
// As a pin, for one range of this process that is also readable, so that it need not be probed.
void view_trust(View *view, Range range);
// Promises that the calling thread's stack has no guard page above `sp`, so that it need not be
// probed until the next reset. Does nothing if `sp` is in some other stack.
void view_trust_stack(View *view, uintptr_t sp);
// The block around `address`, valid until the next read; null if it is unreadable.
const uint8_t *view_block(View *view, uintptr_t address);
bool view_read_blocks(View *view, uintptr_t address, void *out, size_t size);
// False if the string is unreadable or does not fit.
bool view_string(View *view, uintptr_t address, char *out, size_t capacity);

// Not memcpy, which a program's sanitizer replaces with one that objects to reading its stack.
__attribute__((no_sanitize("address"))) static inline void
copy_unchecked(void *out, const void *from, size_t size) {
    typedef uintptr_t __attribute__((may_alias, aligned(1))) Word;
    size_t at = 0;
    for (; at + sizeof(Word) <= size; at += sizeof(Word))
        *(Word *)((char *)out + at) = *(const volatile Word *)((const char *)from + at);
    for (; at < size; at++) ((char *)out)[at] = ((const volatile char *)from)[at];
#ifdef __clang_analyzer__ // which does not see that the words fill the fields of a struct
    memcpy(out, from, size);
#endif
}

static inline bool view_read(View *view, uintptr_t address, void *out, size_t size) {
    size_t offset = address % BLOCK_SIZE;
    if (address - offset != view->latest_address || size > BLOCK_SIZE - offset)
        return view_read_blocks(view, address, out, size);
    copy_unchecked(out, view->latest + offset, size);
    return true;
}

// Where `copy_unchecked` can get these bytes until the next read: in the latest block, or else in
// `room`. Null if they are unreadable.
static inline const uint8_t *view_bytes(View *view, uintptr_t address, size_t size, void *room) {
    size_t offset = address % BLOCK_SIZE;
    if (address - offset == view->latest_address && size <= BLOCK_SIZE - offset)
        return view->latest + offset;
    return view_read_blocks(view, address, room, size) ? room : NULL;
}

#define VIEW_READ(view, address, out) view_read(view, address, out, sizeof *(out))
