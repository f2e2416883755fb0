#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/memory.h"

#include <errno.h>
#include <pthread.h>

#include "sampler/kernel.h"
#include "unwind/own_stack.h"

// Given a bad `how`, the kernel reads a set of eight bytes before it refuses, and changes nothing.
static bool is_readable(uintptr_t address) {
    return address && syscall(SYS_rt_sigprocmask, -1L, address, NULL, (long)(_NSIG / 8)) != 0 &&
           errno == EINVAL;
}

// For sandboxes and emulators that lack process_vm_readv. It would fault if another thread
// unmapped the block in the instant after the probe.
static bool probe_and_copy(uintptr_t address, uint8_t *out, size_t size) {
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % BLOCK_SIZE;
        part = size - done < BLOCK_SIZE - offset ? size - done : BLOCK_SIZE - offset;
        if (!is_readable(address + done - offset)) return false;
        copy_unchecked(out + done, (const void *)(address + done), part);
    }
    return true;
}

static bool read_own_pieces(const struct iovec *pieces, size_t count, uint8_t *out) {
    static atomic_bool denied;
    if (!denied) {
        struct iovec to = {out, 0};
        for (size_t index = 0; index < count; index++) to.iov_len += pieces[index].iov_len;
        // The pid will not do once the main thread has ended.
        long copied =
            syscall(SYS_process_vm_readv, (long)current_tid(), &to, 1L, pieces, count, 0L);
        if (copied >= 0 || (errno != EPERM && errno != ENOSYS && errno != EACCES))
            return (size_t)copied == to.iov_len;
        denied = true;
    }
    for (const struct iovec *piece = pieces; piece < pieces + count; out += piece++->iov_len)
        if (!probe_and_copy((uintptr_t)piece->iov_base, out, piece->iov_len)) return false;
    return true;
}

static bool read_own(const Memory *memory, uintptr_t address, void *out, size_t size) {
    return read_own_pieces(&(struct iovec){(void *)(address + memory->handle), size}, 1, out);
}

Memory own_memory(uintptr_t base) {
    return (Memory){read_own, base};
}

static bool is_this_process(const Memory *memory) {
    return memory->read == read_own && !memory->handle;
}

bool memory_read_pieces(const Memory *memory, const struct iovec *pieces, size_t count,
                        uint8_t *out) {
    if (is_this_process(memory)) return read_own_pieces(pieces, count, out);
    for (const struct iovec *piece = pieces; piece < pieces + count; out += piece++->iov_len)
        if (!memory_read(memory, (uintptr_t)piece->iov_base, out, piece->iov_len)) return false;
    return true;
}

bool memory_holds(const Memory *memory, uintptr_t address, uint32_t value) {
    // The kernel compares the word, and then wakes and moves no waiters.
    if (is_this_process(memory) &&
        syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, &value, (long)value) == 0)
        return true;
    uint32_t found;
    return memory_read(memory, address, &found, sizeof found) && found == value;
}

static bool read_file(const Memory *memory, uintptr_t offset, void *out, size_t size) {
    return (size_t)read_at((int)memory->handle, out, size, offset) == size;
}

Memory file_memory(int fd) {
    return (Memory){read_file, (uintptr_t)fd};
}

// No block starts at an odd address.
enum { NO_BLOCK = 1 };

void view_reset(View *view, const Memory *memory) {
    view->memory = memory;
    view->latest_address = NO_BLOCK;
    view->block_count = view->pin_count = 0;
    view->trusted = view->trusted_stack = view->probed = (Range){0};
}

void view_pin(View *view, Range range) {
    view->pins[view->pin_count++ % LENGTH(view->pins)] = range;
}

void view_trust(View *view, Range range) {
    if (is_this_process(view->memory)) view->trusted = range;
}

// The bounds of the initial stack are only a guess. A handler that runs on another stack may be
// there because `sp` has gone into a guard page.
void view_trust_stack(View *view, uintptr_t sp) {
    if (!is_this_process(view->memory)) return;
    Range stack = own_stack(view->memory);
    if (stack.end == (uintptr_t)pthread_self() && range_has(stack, sp) &&
        range_has((Range){stack.start, sp}, (uintptr_t)__builtin_frame_address(0)))
        view->trusted_stack = (Range){sp, stack.end};
}

static bool stays_mapped(const View *view, uintptr_t address) {
    if (!is_this_process(view->memory)) return false;
    for (size_t pin = 0; pin < view->pin_count && pin < LENGTH(view->pins); pin++)
        if (range_has(view->pins[pin], address)) return true;
    return range_has(own_stack(view->memory), address);
}

// An emulator may refuse the bad `how` first, and so seem to find every page readable.
static bool probe_works(void) {
    static atomic_int verdict;
    if (!verdict) verdict = is_readable(UINTPTR_MAX - BLOCK_SIZE + 1) ? -1 : 1;
    return verdict > 0;
}

// A walk goes up the stack, and one probe across the border serves the next block too.
static bool probe_two_blocks(View *view, uintptr_t start) {
    Range stack = own_stack(view->memory);
    uintptr_t border = start + BLOCK_SIZE;
    if (!range_has(stack, start) || !range_has(stack, border) || !is_readable(border - 1))
        return false;
    view->probed = (Range){start, border + BLOCK_SIZE};
    return true;
}

// Even a thread's own stack is probed in each walk: a program may put guard pages anywhere in it.
static const uint8_t *fetch(View *view, uintptr_t address, uint8_t *copy) {
    uintptr_t start = address - address % BLOCK_SIZE;
    if (range_has(view->trusted_stack, address) || range_has(view->trusted, address) ||
        range_has(view->probed, address) ||
        (stays_mapped(view, address) && probe_works() &&
         (probe_two_blocks(view, start) || is_readable(start))))
        return (const uint8_t *)start;
    return memory_read(view->memory, start, copy, BLOCK_SIZE) ? copy : NULL;
}

const uint8_t *view_block(View *view, uintptr_t address) {
    uintptr_t start = address - address % BLOCK_SIZE;
    unsigned slot = 0, used = view->block_count < CACHED_BLOCKS ? view->block_count : CACHED_BLOCKS;
    while (slot < used && view->blocks[slot].address != start) slot++;
    if (slot == used) {
        slot = view->block_count++ % CACHED_BLOCKS;
        view->blocks[slot].address = start;
        view->blocks[slot].content = fetch(view, address, view->copies[slot]);
    }
    view->latest = view->blocks[slot].content;
    view->latest_address = view->latest ? start : NO_BLOCK;
    return view->latest;
}

bool view_read_blocks(View *view, uintptr_t address, void *out, size_t size) {
    for (size_t done = 0; done < size;) {
        const uint8_t *block = view_block(view, address + done);
        if (!block) return false;
        size_t offset = (address + done) % BLOCK_SIZE;
        size_t part = size - done < BLOCK_SIZE - offset ? size - done : BLOCK_SIZE - offset;
        copy_unchecked((uint8_t *)out + done, block + offset, part);
        done += part;
    }
    return true;
}

bool view_string(View *view, uintptr_t address, char *out, size_t capacity) {
    for (size_t at = 0; at < capacity && VIEW_READ(view, address + at, &out[at]); at++)
        if (!out[at]) return true;
    return false;
}

#endif
