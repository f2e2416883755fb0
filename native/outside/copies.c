#include "sampler/platform.h"
#if HAS_SAMPLER

#include "outside/copies.h"

#include <sys/uio.h>

#include "sampler/kernel.h"

enum { RED_ZONE = 128 };

// Which registers perf is asked for, and their DWARF numbers in its order.
#if defined(__x86_64__)
static const uint64_t register_mask = 0xff01ff;
static const uint8_t numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
#define NUMBER_AT(index) numbers[index]
#elif defined(__i386__)
static const uint64_t register_mask = 0x1ff;
static const uint8_t numbers[] = {0, 3, 1, 2, 6, 7, 5, 4, 8};
#define NUMBER_AT(index) numbers[index]
#else
static const uint64_t register_mask = ALL_REGISTERS;
#define NUMBER_AT(index) (index)
#endif

bool copies_choose(PerfAttributes *attributes, uint64_t period_ns) {
    *attributes = (PerfAttributes){.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .sample_period = period_ns,
                                   .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
                                                  PERF_SAMPLE_STACK_USER,
                                   .sample_regs_user = register_mask,
                                   .sample_stack_user = COPY_SIZE,
                                   .use_clockid = true,
                                   .clockid = CLOCK_MONOTONIC};
    if (perf_try(attributes) == 0) return true;
    attributes->exclude_kernel = attributes->exclude_hv = true;
    return perf_try(attributes) == 0;
}

// A ring should hold a quarter of a second, but a user may lock only so much memory.
bool copier_open(Copier *copier, const PerfAttributes *attributes, pid_t tid) {
    enum { SMALLEST_RING = 8 * COPY_SIZE, LARGEST_RING = 128 * COPY_SIZE };
    int fd = perf_open(attributes, tid);
    if (fd < 0) return false;
    size_t size = SMALLEST_RING;
    while (size < LARGEST_RING && size / COPY_SIZE * attributes->sample_period < 250 * NS_PER_MS)
        size *= 2;
    while (size >= SMALLEST_RING && perf_ring_map(&copier->ring, fd, attributes, size)) size /= 2;
    close(fd);
    return copier_is_open(copier);
}

void copier_close(Copier *copier) {
    if (copier_is_open(copier)) perf_ring_unmap(&copier->ring);
    *copier = (Copier){0};
}

static bool parse(const PerfRing *ring, uint64_t position, Copy *copy) {
    size_t index = 1;
    copy->ticks = perf_ring_word(ring, position, index++);
    if (perf_ring_word(ring, position, index++) == PERF_SAMPLE_REGS_ABI_NONE) return false;
    for (size_t each = 0; each < REGISTER_COUNT; each++)
        copy->registers.values[NUMBER_AT(each)] =
            (uintptr_t)perf_ring_word(ring, position, index++);
    copy->registers.known = ALL_REGISTERS;

    size_t room = (size_t)perf_ring_word(ring, position, index++) / sizeof(uint64_t);
    size_t size = room ? (size_t)perf_ring_word(ring, position, index + room) : 0;
    if (size > COPY_SIZE) return false;
    for (size_t each = 0; each * sizeof(uint64_t) < size; each++)
        copy->words[each] = perf_ring_word(ring, position, index + each);
    uintptr_t sp = copy->registers.values[REGISTER_SP], end = (sp + size) / BLOCK_SIZE * BLOCK_SIZE;
    copy->range = (Range){sp, end > sp ? end : sp};
    return true;
}

bool copier_take(Copier *copier, Copy *copy) {
    const PerfRing *ring = &copier->ring;
    bool is_taken = false;
    while (copier_is_open(copier) && !is_taken && ring->header->data_tail < perf_ring_head(ring)) {
        uint64_t position = ring->header->data_tail;
        struct perf_event_header header = perf_ring_header(ring, position);
        is_taken = header.type == PERF_RECORD_SAMPLE && parse(ring, position, copy);
        atomic_thread_fence(memory_order_seq_cst);
        *(volatile __u64 *)&ring->header->data_tail = position + header.size;
    }
    return is_taken;
}

// Not through /proc, which would read on past the stack's end, into guard pages and devices.
bool copy_stopped(Copy *copy, pid_t tid, const Registers *registers) {
    uintptr_t start = registers->values[REGISTER_SP] - RED_ZONE;
    size_t most = COPY_SIZE - start % BLOCK_SIZE;
    struct iovec to = {copy->words, most}, from = {(void *)start, most};
    long size = syscall(SYS_process_vm_readv, (long)tid, &to, 1L, &from, 1L, 0L);
    copy->ticks = now_ns();
    copy->registers = *registers;
    copy->range = (Range){start, start + (size_t)size};
    return size > RED_ZONE;
}

// Perf copies nothing below the stack pointer. In an epilogue, unwind tables still place registers
// there that have been restored, and the one that a walk needs is the frame pointer.
bool copy_read(const Copy *copy, uintptr_t address, void *out, size_t size) {
    Range range = copy->range;
    if (address + size + RED_ZONE <= range.start || address >= range.end ||
        size > range.end - address)
        return false;
    const uint8_t *frame_pointer = (const uint8_t *)&copy->registers.values[REGISTER_FP];
    size_t at = 0;
    for (; at < size && address + at < range.start; at++)
        ((uint8_t *)out)[at] = frame_pointer[(address + at) % WORD_SIZE];
    if (at < size)
        memcpy((uint8_t *)out + at, (const uint8_t *)copy->words + (address + at - range.start),
               size - at);
    return true;
}

#endif
