#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/blocked.h"

#include <stdlib.h>

#include "sampler/kernel.h"

// Bounds on the work for a stack that yields nothing.
enum { MOST_FRAMES = 4096, MOST_TRIALS = 24, LARGEST_FRAME = 1 << 20 };

// The text is `running`, or ends in the stack pointer and the pc.
TaskState blocked_registers(int fd, Registers *registers) {
    char text[256];
    long size = read_at(fd, text, sizeof text - 1, 0);
    if (size <= 0) return TASK_GONE;
    text[size] = 0;
    char *pc = strrchr(text, ' ');
    char *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;
    if (!sp) return TASK_RUNNABLE;
    *registers = (Registers){0};
    register_set(registers, REGISTER_SP, (uintptr_t)strtoull(sp, NULL, 16));
    register_set(registers, REGISTER_PC, (uintptr_t)strtoull(pc, NULL, 16));
#ifdef __x86_64__
    // `vfork` keeps its return address in the register of the first argument.
    enum { FIRST_ARGUMENT = 5 };
    const char *first = strchr(text, ' ');
    if (first != sp) register_set(registers, FIRST_ARGUMENT, strtoull(first, NULL, 16));
#endif
    return registers->values[REGISTER_SP] ? TASK_BLOCKED : TASK_GONE;
}

// The search for the record of the first frame that cannot be left without its frame pointer.
typedef struct {
    Walker *walker;
    const Target *target;
    Registers leaf;
    uintptr_t sp, pc, function; // of that frame
    unsigned trials;
} Search;

// How well a return address fits the function.
typedef enum { CALLS_ANOTHER, CALLS_UNKNOWN, CALLS_IT } Fit;

#ifdef __x86_64__

#define IS_AT(code, bytes) (memcmp(code, bytes, sizeof(bytes) - 1) == 0)

static int32_t operand(const uint8_t *at) {
    int32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

// The locals that the prologue reserves, where stale records lie. False if the frame's size varies.
// A large frame is reserved page by page, with a probe after each: in a row, or in a loop up to
// r11.
static bool find_locals(const Search *search, size_t *size) {
    enum { PROLOGUE_SIZE = 96, PADDING = 16 };
    uint8_t code[2048 + PADDING] = {0};
    size_t length = search->pc - search->function;
    if (length > sizeof code - PADDING) length = sizeof code - PADDING;
    *size = 0;
    if (!view_read(&search->walker->view, search->function, code, length)) return false;
    bool is_complete = false, has_loop = false;
    for (const uint8_t *at = code; at < code + length; at++) {
        if ((*at & ~4) == 0x48 && at[1] == 0x29 && (at[2] & 0xc7) == 0xc4) // sub %reg, %rsp
            return false;
        if (is_complete || at > code + PROLOGUE_SIZE) continue;
        if (IS_AT(at, "\x4c\x8d\x9c\x24") && operand(at + 4) < 0) { // lea -N(%rsp), %r11
            *size = -(size_t)operand(at + 4), has_loop = true;
        } else if (IS_AT(at, "\x49\x89\xe3\x49\x81\xeb")) { // mov %rsp, %r11; sub $N, %r11
            *size = (size_t)operand(at + 6), has_loop = true;
        } else if (IS_AT(at, "\x48\x83\xec") && at[3] < 0x80) { // sub $N, %rsp
            *size += at[3], is_complete = true;
        } else if (IS_AT(at, "\x48\x83\xc4\x80")) { // add $-128, %rsp
            *size += 128, is_complete = true;
        } else if (IS_AT(at, "\x48\x81\xec")) { // sub $N, %rsp, and then maybe orq or movq (%rsp)
            is_complete = !IS_AT(at + 7, "\x48\x83\x0c\x24") && !IS_AT(at + 7, "\x48\xc7\x04\x24");
            if (is_complete || !has_loop) *size += (size_t)operand(at + 3);
        }
    }
    return true;
}

static Fit fit_of_call(const Search *search, uintptr_t address) {
    View *view = &search->walker->view;
    uint8_t code[8];
    if (!view_read(view, address - 5, code, 5) || code[0] != 0xe8) return CALLS_UNKNOWN;
    uintptr_t callee = address + (uintptr_t)(intptr_t)operand(code + 1);
    if (callee == search->function) return CALLS_IT;
    if (!VIEW_READ(view, callee, &code)) return CALLS_UNKNOWN;
    return memmem(code, sizeof code, "\xff\x25", 2) ? CALLS_UNKNOWN : CALLS_ANOTHER; // a PLT stub
}

#else

static bool find_locals(const Search *search, size_t *size) {
    (void)search;
    *size = 0;
    return false;
}

static Fit fit_of_call(const Search *search, uintptr_t address) {
    (void)search, (void)address;
    return CALLS_UNKNOWN;
}

#endif

// False if the walk has no need of the leaf's frame pointer.
static bool find_frame_in_need(Search *search) {
    Walker *walker = search->walker;
    walker_start(walker, search->target);
    Frame frame = {.module = NO_MODULE};
    for (unsigned count = 0; walker->state == WALK_GOING; count++) {
        if (count == MOST_FRAMES || register_is_known(&walker->registers, REGISTER_FP))
            return false;
        search->sp = walker->registers.values[REGISTER_SP];
        search->pc = walker->registers.values[REGISTER_PC];
        walker_next(walker, &frame);
    }
    if (walker->state == WALK_REACHED_ROOT || frame.module == NO_MODULE) return false;
    search->function =
        search->target->modules->entries[frame.module].start + (uintptr_t)frame.function;
    return true;
}

// Stale records seldom lead far. Generated code ends a good walk too, and is for a runtime to pass.
static bool leads_on(Search *search, uintptr_t record) {
    Walker *walker = search->walker;
    search->trials++;
    walker->registers = search->leaf;
    register_set(&walker->registers, REGISTER_FP, record);
    walker_start(walker, search->target);
    Frame frame;
    unsigned count = 0;
    while (count < MOST_FRAMES && walker_next(walker, &frame)) count++;
    return walker->state == WALK_REACHED_ROOT || walker->state == WALK_GOING;
}

// A library can lie just above a thread's stack.
static bool points_into_stack(Search *search, uintptr_t address) {
    Walker *walker = search->walker;
    return address - search->sp < LARGEST_FRAME &&
           modules_find(walker->modules, &walker->view, &walker->search, address) == NO_MODULE;
}

// Zero if there is none. A record is a saved frame pointer and, above it, a return address.
static uintptr_t find_record(Search *search, uintptr_t from, size_t size, Fit least,
                             bool is_tried) {
    View *view = &search->walker->view;
    for (uintptr_t record = from; record - from < size; record += WORD_SIZE) {
        uintptr_t address;
        if (search->trials > MOST_TRIALS || !VIEW_READ(view, record + WORD_SIZE, &address)) break;
        // Most words are ruled out without reading what they point to.
        if (address < BLOCK_SIZE || points_into_stack(search, address)) continue;
        if (!cpu_follows_call(view, address) || fit_of_call(search, address) < least) continue;
        if (!is_tried || leads_on(search, record)) return record;
    }
    return 0;
}

static uintptr_t find_best_record(Search *search) {
    enum { SAVED_SIZE = 14 * WORD_SIZE }; // registers, alignment and a few arguments
    size_t locals;
    bool is_fixed = find_locals(search, &locals);
    uintptr_t above = search->sp + locals, record = 0;
    // A tail call hides who was called, so just above the locals any call will do.
    if (is_fixed) record = find_record(search, above, SAVED_SIZE, CALLS_ANOTHER, true);
    // The walk may fail further up, for reasons of its own.
    if (!record && is_fixed) record = find_record(search, above, SAVED_SIZE, CALLS_IT, false);
    if (!record) record = find_record(search, search->sp, LARGEST_FRAME, CALLS_IT, true);
    if (!record) record = find_record(search, above, LARGEST_FRAME, CALLS_UNKNOWN, true);
    return record;
}

void blocked_recover_frame_pointer(Walker *walker, const Target *target) {
    Search search = {.walker = walker, .target = target, .leaf = walker->registers};
    uintptr_t record = find_frame_in_need(&search) ? find_best_record(&search) : 0;
    walker->registers = search.leaf;
    if (record) register_set(&walker->registers, REGISTER_FP, record);
}

#endif
