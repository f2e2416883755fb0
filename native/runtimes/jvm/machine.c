#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/machine.h"

#ifdef __x86_64__

enum { LONGEST_PROLOGUE = MACHINE_CODE_MARGIN - 32 };
enum { RAX = 0, RBX = 3, R13 = 13 };
enum { PUSH_RBP = 0x55, POP_RBP = 0x5d, LEAVE = 0xc9, RET = 0xc3 };

static uintptr_t value_of(const Registers *registers, unsigned number) {
    return register_is_known(registers, number) ? registers->values[number] : 0;
}

Transit machine_transit(const Registers *registers) {
    uintptr_t rbx = value_of(registers, RBX), r13 = value_of(registers, R13);
    return (Transit){.method = rbx,
                     .bytecode = r13,
                     .caller_sp = r13,
                     .return_address = value_of(registers, RAX),
                     .leaving_sp = rbx,
                     .leaving_pc = r13};
}

// A dot stands for any byte.
static bool matches(const uint8_t *code, const char *pattern) {
    for (; *pattern; pattern++, code++)
        if (*pattern != '.' && (uint8_t)*pattern != *code) return false;
    return true;
}

static bool follows(const uint8_t *code, const char *pattern) {
    return matches(code - strlen(pattern), pattern);
}

// The length of `sub $size, %rsp`, or zero for another instruction.
static size_t reservation_length(const uint8_t *code) {
    return matches(code, "\x48\x83\xec") ? 4 : matches(code, "\x48\x81\xec") ? 7 : 0;
}

// After checks that leave the stack alone: `push %rbp`, maybe `mov %rsp, %rbp`, and the
// reservation; or the reservation, and a store of %rbp into it.
static FrameShape shape_in_prologue(const uint8_t *entry, const uint8_t *pc) {
    for (const uint8_t *code = entry; code < entry + LONGEST_PROLOGUE; code++) {
        size_t length = reservation_length(code);
        if (!length) continue;
        size_t pushed = code[-1] == PUSH_RBP ? 1 : follows(code, "\x55\x48\x8b\xec") ? 4 : 0;
        if (pc <= code - pushed) return SHAPE_BARE;
        if (pc <= code) return SHAPE_FP_SAVED;
        return !pushed && pc == code + length ? SHAPE_RESERVED : SHAPE_BUILT;
    }
    return SHAPE_BUILT;
}

static bool follows_release(const uint8_t *code) {
    return follows(code, "\x48\x83\xc4.") || follows(code, "\x48\x81\xc4....");
}

// What is left of a method once its frame is gone: a poll for a safepoint, or for an exception.
static bool is_returning(const uint8_t *pc) {
    static const char *const endings[] = {
        "\xc3",                             // ret
        "\x0f\x87....\xc3",                 // ja; ret
        "\x0f\x85....\xc3",                 // jne; ret
        "\x41\x85\x02\xc3",                 // test %eax, (%r10); ret
        "\x85\x05....\xc3",                 // test %eax, page(%rip); ret
        "\x49\x3b\xa7....\x0f\x87....\xc3", // cmp word(%r15), %rsp; ja; ret
        "\x49\x3b\x67.\x0f\x87....\xc3",
    };
    for (size_t index = 0; index < LENGTH(endings); index++)
        if (matches(pc, endings[index])) return true;
    return (pc[-1] == POP_RBP && follows_release(pc - 1)) ||
           (pc[-1] == LEAVE && (matches(pc, "\x49\x81\x7f") || matches(pc, "\x49\x83\x7f")));
}

FrameShape machine_compiled_shape(uintptr_t entry, uintptr_t pc) {
    const uint8_t *code = (const uint8_t *)pc;
    if (pc - entry < LONGEST_PROLOGUE) {
        FrameShape shape = shape_in_prologue((const uint8_t *)entry, code);
        if (shape != SHAPE_BUILT) return shape;
    }
    if (*code == POP_RBP && follows_release(code)) return SHAPE_FP_SAVED;
    return is_returning(code) ? SHAPE_BARE : SHAPE_BUILT;
}

bool machine_follows_call(uintptr_t pc) {
    const uint8_t *code = (const uint8_t *)pc;
    // To a constant, through a register, and through a slot of the thread's or of a table.
    return code[-5] == 0xe8 || (code[-2] == 0xff && code[-1] >> 3 == 0x1a) ||
           (code[-3] == 0xff && code[-2] >> 3 == 0x0a) ||
           (code[-6] == 0xff && code[-5] >> 3 == 0x12);
}

uintptr_t machine_call_target(uintptr_t pc) {
    int32_t distance;
    memcpy(&distance, (const uint8_t *)pc - sizeof distance, sizeof distance);
    return follows((const uint8_t *)pc, "\xe8....") ? pc + (uintptr_t)(intptr_t)distance : 0;
}

size_t machine_pushed_for_call(uintptr_t pc) {
    enum { EXTENDED = 0x41, POP_ANY = 0x58, MOST_POPS = 16 };
    const uint8_t *code = (const uint8_t *)pc;
    if (matches(code, "\x48\x83\xc4")) return code[4] == POP_RBP ? 0 : code[3];
    size_t pops = 0;
    for (; pops < MOST_POPS && (code[*code == EXTENDED] & ~7) == POP_ANY; pops++)
        code += 1 + (*code == EXTENDED);
    return pops * sizeof(uintptr_t);
}

bool machine_has_left_frame(uintptr_t pc) {
    return follows((const uint8_t *)pc, "\xc9") && matches((const uint8_t *)pc, "\x41\x5d");
}

#else

Transit machine_transit(const Registers *registers) {
    (void)registers;
    return (Transit){0};
}

FrameShape machine_compiled_shape(uintptr_t entry, uintptr_t pc) {
    (void)entry, (void)pc;
    return SHAPE_BUILT;
}

bool machine_follows_call(uintptr_t pc) {
    (void)pc;
    return false;
}

uintptr_t machine_call_target(uintptr_t pc) {
    (void)pc;
    return 0;
}

size_t machine_pushed_for_call(uintptr_t pc) {
    (void)pc;
    return 0;
}

bool machine_has_left_frame(uintptr_t pc) {
    (void)pc;
    return false;
}

#endif

#endif
