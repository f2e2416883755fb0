#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/kernel_chains.h"

#include "engines/cpu_timer.h"
#include "sampler/collector.h"

// The program counter, as perf numbers registers.
#if defined(__aarch64__)
enum { PERF_PC = 32 };
#elif defined(__arm__)
enum { PERF_PC = 15 };
#else
enum { PERF_PC = 8 };
#endif

enum { TOP_SIZE = 128, TOP_WORDS = TOP_SIZE / WORD_SIZE };
// The words of a record, after its chain.
enum { USER_ABI, USER_PC, USER_TOP_SIZE, USER_TOP, USER_END = USER_TOP + TOP_SIZE / 8 + 1 };

// Where a thread entered the kernel.
typedef struct {
    uintptr_t pc;
    uintptr_t callers[TOP_WORDS]; // the top of its stack, with zero for all that is no code address
} Entrance;

bool kernel_chains_start(PerfSource *source) {
    source->name = "kernel frames";
    source->is_silent = true;
    // It interrupts user mode too, for nothing, so it comes only every other tick, and out of step.
    source->attributes =
        (PerfAttributes){.type = PERF_TYPE_SOFTWARE,
                         .config = PERF_COUNT_SW_CPU_CLOCK,
                         .sample_period = kernel_tick_ns() / 32 * 65 + 1,
                         .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN |
                                        PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                         .sample_regs_user = UINT64_C(1) << PERF_PC,
                         .sample_stack_user = TOP_SIZE,
                         .write_backward = true,
                         .exclude_user = true,
                         .exclude_hv = true,
                         .exclude_callchain_user = true};
    return perf_try(&source->attributes) == 0 && perf_source_start(source);
}

static bool is_code(const Modules *modules, uintptr_t address) {
    for (size_t index = 0; index < modules_count(modules); index++)
        if (modules->entries[index].is_ready &&
            module_has_code_at(&modules->entries[index], address))
            return true;
    return false;
}

static void find_entrance(Entrance *entrance, Stack *stack, const ucontext_t *context) {
    Registers *registers = &stack->walker.registers;
    cpu_registers_from_context(registers, context);
    entrance->pc = registers->values[REGISTER_PC];
    bool is_read = memory_read(&stack->target->memory, registers->values[REGISTER_SP],
                               entrance->callers, TOP_SIZE);
    for (uintptr_t *word = entrance->callers; word < entrance->callers + TOP_WORDS; word++)
        if (!is_read || !is_code(stack->target->modules, *word)) *word = 0;
}

static bool came_through(const Entrance *entrance, const PerfRing *ring, uint64_t position) {
    enum { PER_RING_WORD = sizeof(uint64_t) / WORD_SIZE };
    struct perf_event_header header = perf_ring_header(ring, position);
    size_t user = RECORD_CHAIN + (size_t)perf_ring_word(ring, position, RECORD_DEPTH);
    if (header.type != PERF_RECORD_SAMPLE || header.size != (user + USER_END) * sizeof(uint64_t) ||
        perf_ring_word(ring, position, user + USER_PC) != entrance->pc)
        return false;
    for (size_t index = 0; index < TOP_WORDS; index++) {
        uint64_t words = perf_ring_word(ring, position, user + USER_TOP + index / PER_RING_WORD);
        uintptr_t word = (uintptr_t)(words >> index % PER_RING_WORD * 32);
        if (entrance->callers[index] && entrance->callers[index] != word) return false;
    }
    return true;
}

// Moves to the first record from `position` on that came through the entrance. They get older that
// way, and those near the far end may be overwritten at any moment.
static bool seek(const Entrance *entrance, const PerfRing *ring, uint64_t *position) {
    for (uint16_t size; *position && *position - perf_ring_head(ring) < ring->size * 3 / 4 &&
                        (size = perf_ring_header(ring, *position).size);
         *position += size)
        if (came_through(entrance, ring, *position)) return true;
    return false;
}

// With no ring, one frame stands for the kernel's.
static void submit(const Capture *capture, const PerfRing *ring, uint64_t position,
                   const ucontext_t *context) {
    if (ring)
        perf_add_kernel_frames(ring, position, capture->stack);
    else
        stack_add(capture->stack, (Frame){.origin = ORIGIN_KERNEL, .module = NO_MODULE});
    capture_walk(capture, &(WalkedThread){capture->sample->tid, context, true});
    capture_submit(capture);
}

void kernel_chains_sample(const PerfSource *source, const Delivery *delivery, uint64_t count,
                          uint64_t interval_ns) {
    Sample part = {.type = TYPE_EXECUTION_SAMPLE, .repeats = count, .values = {STATE_DEFAULT}};
    Capture capture;
    if (!count || !capture_begin(&capture, &part)) return;
    Entrance entrance;
    find_entrance(&entrance, capture.stack, delivery->context);
    const PerfRing *ring = perf_handled_ring(source, delivery->slot);
    uint64_t newest = ring ? perf_ring_head(ring) : 0, chains = 0;
    // Only as many as the samples' time has made, so that older ones do not blur them.
    uint64_t most = 1 + count * interval_ns / source->attributes.sample_period;
    for (uint64_t at = newest; chains < most && seek(&entrance, ring, &at); chains++)
        at += perf_ring_header(ring, at).size;
    capture_abandon(&capture);

    if (chains > count) chains = count;
    for (uint64_t at = newest; count; count -= part.repeats) {
        bool has_chain = chains && seek(&entrance, ring, &at);
        part.repeats = has_chain ? count / chains-- : count;
        if (capture_begin(&capture, &part))
            submit(&capture, has_chain ? ring : NULL, at, delivery->context);
        if (has_chain) at += perf_ring_header(ring, at).size;
    }
}

#endif
