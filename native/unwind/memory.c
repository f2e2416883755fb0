#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/memory.h"

#include <errno.h>
#include <sys/uio.h>

#include "sampler/kernel.h"

// Given a bad `how`, the kernel reads the set before it refuses, and changes nothing.
static bool is_readable(uintptr_t block) {
    return block && syscall(SYS_rt_sigprocmask, -1L, block, NULL, (long)(_NSIG / 8)) != 0 &&
           errno == EINVAL;
}

// For sandboxes and emulators that lack process_vm_readv. It would fault if another thread
// unmapped the block in the instant after the probe. The loop keeps sanitizers' memcpy out.
__attribute__((no_sanitize("address"))) static bool probe_and_copy(uintptr_t address, uint8_t *out,
                                                                   size_t size) {
    while (size) {
        size_t offset = address % BLOCK_SIZE;
        size_t part = size < BLOCK_SIZE - offset ? size : BLOCK_SIZE - offset;
        if (!is_readable(address - offset)) return false;
        for (size -= part; part; part--) *out++ = *(const volatile uint8_t *)address++;
    }
    return true;
}

static bool read_own(const Memory *memory, uintptr_t address, void *out, size_t size) {
    static atomic_bool denied;
    address += memory->handle;
    if (!denied) {
        struct iovec to = {out, size}, from = {(void *)address, size};
        // The pid will not do once the main thread has ended.
        long copied = syscall(SYS_process_vm_readv, (long)current_tid(), &to, 1L, &from, 1L, 0L);
        if (copied >= 0 || (errno != EPERM && errno != ENOSYS && errno != EACCES))
            return (size_t)copied == size;
        denied = true;
    }
    return probe_and_copy(address, out, size);
}

Memory own_memory(uintptr_t base) {
    return (Memory){read_own, base};
}

static bool read_file(const Memory *memory, uintptr_t offset, void *out, size_t size) {
    return (size_t)syscall(SYS_pread64, memory->handle, out, size, offset) == size;
}

Memory file_memory(int fd) {
    return (Memory){read_file, (uintptr_t)fd};
}

// No block starts at an odd address.
enum { NO_BLOCK = 1 };

void view_reset(View *view, const Memory *memory) {
    view->memory = memory;
    view->latest = view->next_victim = 0;
    for (unsigned slot = 0; slot < CACHED_BLOCKS; slot++) view->addresses[slot] = NO_BLOCK;
}

const uint8_t *view_block(View *view, uintptr_t address) {
    uintptr_t start = address - address % BLOCK_SIZE;
    unsigned slot = 0;
    while (slot < CACHED_BLOCKS && view->addresses[slot] != start) slot++;
    if (slot == CACHED_BLOCKS) {
        slot = view->next_victim++ % CACHED_BLOCKS;
        view->addresses[slot] = NO_BLOCK;
        if (!memory_read(view->memory, start, view->blocks[slot], BLOCK_SIZE)) return NULL;
        view->addresses[slot] = start;
    }
    view->latest = slot;
    return view->blocks[slot];
}

bool view_read_blocks(View *view, uintptr_t address, void *out, size_t size) {
    for (size_t done = 0; done < size;) {
        const uint8_t *block = view_block(view, address + done);
        if (!block) return false;
        size_t offset = (address + done) % BLOCK_SIZE;
        size_t part = size - done < BLOCK_SIZE - offset ? size - done : BLOCK_SIZE - offset;
        memcpy((uint8_t *)out + done, block + offset, part);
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
