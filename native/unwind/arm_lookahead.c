// Finds the caller of 32-bit ARM or Thumb code by following it to its return, and modelling only
// what it does to the stack. For code that never returns, the prologue serves instead.
#include "sampler/platform.h"
#if HAS_SAMPLER && defined(__arm__)

#include "unwind/cpu.h"

#include "sampler/digest.h"
#include "unwind/stream.h"

// Any path to a return unwinds the frame in the same way. The first takes no conditional branch,
// and the others take them by chance, to get out of loops.
enum { MOST_PATHS = 4, MOST_INSTRUCTIONS = 1024 };
enum { IP = 12, SP = REGISTER_SP, LR = REGISTER_RETURN, PC = REGISTER_PC, NO_REGISTER };

// Registers that locate no frame hold nonsense until they are popped.
typedef struct {
    View *view;
    Registers registers; // the pc is that of the next instruction
    enum { RUNNING, RETURNED, LOST } state;
    uint64_t chance; // zero on the first path
    bool has_reloaded_link;
    size_t store_count;
    struct {
        uintptr_t address, value;
        bool is_known;
    } stores[32];
} Path;

static uintptr_t value_of(const Path *path, unsigned number) {
    return path->registers.values[number];
}

static void assign(Path *path, unsigned number, uintptr_t value, bool is_known) {
    register_set(&path->registers, number, value);
    if (!is_known) register_forget(&path->registers, number);
    if (number == PC) path->state = is_known ? RETURNED : LOST;
}

static void add(Path *path, unsigned to, unsigned from, uintptr_t amount) {
    assign(path, to, value_of(path, from) + amount,
           from != PC && register_is_known(&path->registers, from));
}

static size_t find_store(const Path *path, uintptr_t address) {
    size_t index = 0;
    while (index < path->store_count && path->stores[index].address != address) index++;
    return index;
}

static void store(Path *path, unsigned number, uintptr_t address) {
    size_t index = find_store(path, address);
    if (index == LENGTH(path->stores) || !register_is_known(&path->registers, SP)) return;
    path->store_count += index == path->store_count;
    path->stores[index].address = address;
    path->stores[index].value = value_of(path, number);
    path->stores[index].is_known = register_is_known(&path->registers, number);
}

static void load(Path *path, unsigned number, uintptr_t address) {
    size_t index = find_store(path, address);
    uintptr_t value = index < path->store_count ? path->stores[index].value : 0;
    bool is_known = register_is_known(&path->registers, SP) &&
                    (index < path->store_count ? path->stores[index].is_known
                                               : VIEW_READ(path->view, address, &value));
    assign(path, number, value, is_known);
    path->has_reloaded_link |= number == LR;
}

static void push(Path *path, unsigned list) {
    for (unsigned number = REGISTER_COUNT; number-- > 0;)
        if (list >> number & 1) store(path, number, path->registers.values[SP] -= WORD_SIZE);
}

static void pop(Path *path, unsigned list) {
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (list >> number & 1)
            load(path, number, (path->registers.values[SP] += WORD_SIZE) - WORD_SIZE);
}

// A load or store of one or two registers, at a distance from the stack pointer.
typedef struct {
    unsigned first, second;
    uintptr_t distance;
    bool is_load, is_up, is_indexed, moves_sp;
} Transfer;

static void transfer(Path *path, Transfer what) {
    uintptr_t moved = value_of(path, SP) + (what.is_up ? what.distance : -what.distance);
    uintptr_t address = what.is_indexed ? moved : value_of(path, SP);
    if (what.moves_sp) path->registers.values[SP] = moved;
    (what.is_load ? load : store)(path, what.first, address);
    if (what.second < NO_REGISTER)
        (what.is_load ? load : store)(path, what.second, address + WORD_SIZE);
}

static void call(Path *path) {
    register_forget(&path->registers, LR);
    path->has_reloaded_link = false;
}

static void branch(Path *path, int64_t distance, bool is_conditional) {
    if (is_conditional && !((path->chance = scramble(path->chance)) & 1)) return;
    path->registers.values[PC] += (uintptr_t)distance;
}

// A tail call returns as this function would. Any other jump is a switch that cannot be followed.
static void jump_through(Path *path, unsigned number) {
    if (number == LR || number == IP || path->has_reloaded_link)
        add(path, PC, LR, 0);
    else
        path->state = LOST;
}

static uint32_t bits(uint32_t code, unsigned lowest, unsigned count) {
    return code >> lowest & ((UINT32_C(1) << count) - 1);
}

static uint32_t rotate_right(uint32_t value, unsigned count) {
    return count ? value >> count | value << (32 - count) : value;
}

static void run_short_thumb(Path *path, uint32_t code) {
    unsigned low = bits(code, 8, 3), byte = bits(code, 0, 8), source = bits(code, 3, 4);
    unsigned destination = bits(code, 7, 1) << 3 | bits(code, 0, 3);
    if ((code & 0xfe00) == 0xb400) push(path, byte | bits(code, 8, 1) << LR);
    if ((code & 0xfe00) == 0xbc00) pop(path, byte | bits(code, 8, 1) << PC);
    if ((code & 0xff80) == 0xb000) add(path, SP, SP, bits(code, 0, 7) * 4);
    if ((code & 0xff80) == 0xb080) add(path, SP, SP, -bits(code, 0, 7) * 4);
    if ((code & 0xf800) == 0xa800) add(path, low, SP, byte * 4);
    if ((code & 0xf000) == 0x3000) add(path, low, low, code & 0x800 ? -byte : byte);
    if ((code & 0xf000) == 0x9000)
        transfer(path, (Transfer){low, NO_REGISTER, byte * 4, code & 0x800, true, true, false});
    if ((code & 0xff00) == 0x4400) assign(path, destination, 0, false); // add a register
    if ((code & 0xff00) == 0x4600) add(path, destination, source, 0);   // mov
    if ((code & 0xff87) == 0x4780) call(path);
    if (code == 0x4778) // bx pc, into the ARM code that follows
        path->registers.values[PC] = (value_of(path, PC) + 2) & ~(uintptr_t)3;
    else if ((code & 0xff87) == 0x4700)
        jump_through(path, source);
    if ((code & 0xf800) == 0xe000) branch(path, 2 + sign_extend(bits(code, 0, 11) * 2, 12), false);
    if (code >= 0xd000 && code < 0xde00) branch(path, 2 + sign_extend(byte * 2, 9), true);
    if ((code & 0xf500) == 0xb100) // cbz, cbnz
        branch(path, 2 + (bits(code, 9, 1) << 6 | bits(code, 3, 5) << 1), true);
    if ((code & 0xff00) == 0xde00) path->state = LOST; // udf
}

static void run_thumb_branch(Path *path, uint32_t code) {
    uint32_t sign = bits(code, 26, 1), one = bits(code, 13, 1), two = bits(code, 11, 1);
    uint32_t low = bits(code, 0, 11) << 1;
    if (code & 0x4000) {
        call(path);
    } else if (code & 0x1000) {
        uint32_t high = sign << 2 | (one == sign) << 1 | (two == sign);
        branch(path, sign_extend(high << 22 | bits(code, 16, 10) << 12 | low, 25), false);
    } else if (bits(code, 23, 3) != 7) {
        uint32_t high = sign << 2 | two << 1 | one;
        branch(path, sign_extend(high << 18 | bits(code, 16, 6) << 12 | low, 21), true);
    }
}

static void run_thumb_arithmetic(Path *path, uint32_t code) {
    unsigned to = bits(code, 8, 4), from = bits(code, 16, 4);
    uint32_t plain = bits(code, 26, 1) << 11 | bits(code, 12, 3) << 8 | bits(code, 0, 8);
    // The encodings that repeat a byte are too large for any frame.
    uint32_t rotated = plain < 0x400 ? plain : rotate_right(0x80 | bits(plain, 0, 7), plain >> 7);
    if (to == PC) return; // a comparison
    if ((code & 0xfbe00000) == 0xf1000000) add(path, to, from, rotated);
    if ((code & 0xfbe00000) == 0xf1a00000) add(path, to, from, -rotated);
    if ((code & 0xfbf00000) == 0xf2000000) add(path, to, from, plain);
    if ((code & 0xfbf00000) == 0xf2a00000) add(path, to, from, -plain);
}

// Goes to the first case.
static void run_table_branch(Path *path, bool has_halfwords) {
    uint16_t first = 0;
    if (!view_read(path->view, value_of(path, PC) - 1, &first, 1 + has_halfwords))
        path->state = LOST;
    branch(path, 2 * first, false);
}

// The same in both instruction sets.
static void run_block_transfer(Path *path, uint32_t code) {
    if ((code & 0x0fff0000) == 0x092d0000) push(path, bits(code, 0, 16));
    if ((code & 0x0fff0000) == 0x08bd0000) pop(path, bits(code, 0, 16));
    if ((code & 0x0fbf0e00) == 0x0d2d0a00) add(path, SP, SP, -bits(code, 0, 8) * 4); // vpush
    if ((code & 0x0fbf0e00) == 0x0cbd0a00) add(path, SP, SP, bits(code, 0, 8) * 4);  // vpop
}

static void run_long_thumb(Path *path, uint32_t code) {
    unsigned target = bits(code, 12, 4), byte = bits(code, 0, 8);
    bool is_load = bits(code, 20, 1);
    if (code >> 28 == 0xe) run_block_transfer(path, code);
    if ((code & 0xf8000000) == 0xf0000000)
        (code & 0x8000 ? run_thumb_branch : run_thumb_arithmetic)(path, code);
    if ((code & 0xffef0000) == 0xf8cd0000)
        transfer(path,
                 (Transfer){target, NO_REGISTER, bits(code, 0, 12), is_load, true, true, false});
    else if ((code & 0xffef0800) == 0xf84d0800)
        transfer(path, (Transfer){target, NO_REGISTER, byte, is_load, code & 0x200, code & 0x400,
                                  code & 0x100});
    else if ((code & 0xff70f000) == 0xf850f000) // ldr pc
        jump_through(path, bits(code, 16, 4));
    if ((code & 0xfe4f0000) == 0xe84d0000 && code & 0x01200000) // ldrd, strd
        transfer(path, (Transfer){target, bits(code, 8, 4), byte * 4, is_load, bits(code, 23, 1),
                                  bits(code, 24, 1), bits(code, 21, 1)});
    if ((code & 0xfffff0f0) == 0xea4f0000) // mov
        add(path, bits(code, 8, 4), bits(code, 0, 4), 0);
    else if ((code & 0xfe000f00) == 0xea000d00) // arithmetic on sp with a register
        assign(path, SP, 0, false);
    if ((code & 0xffffffe0) == 0xe8dff000) run_table_branch(path, code & 0x10);
}

static void run_arm_transfer(Path *path, uint32_t code, bool is_pair) {
    unsigned target = bits(code, 12, 4);
    bool is_indexed = bits(code, 24, 1);
    transfer(path,
             (Transfer){target, is_pair ? target + 1 : NO_REGISTER,
                        is_pair ? bits(code, 8, 4) << 4 | bits(code, 0, 4) : bits(code, 0, 12),
                        is_pair ? !bits(code, 5, 1) : bits(code, 20, 1), bits(code, 23, 1),
                        is_indexed, !is_indexed || bits(code, 21, 1)});
}

// Conditions are ignored, except those of branches: a conditional return is a way out like any.
static void run_arm(Path *path, uint32_t code) {
    enum { ALWAYS = 0xe, UNCONDITIONAL_SET = 0xf };
    unsigned to = bits(code, 12, 4), from = bits(code, 16, 4);
    uint32_t amount = rotate_right(bits(code, 0, 8), 2 * bits(code, 8, 4));
    if (code >> 25 == 0x7d) call(path);
    if (code >> 28 == UNCONDITIONAL_SET) return;
    run_block_transfer(path, code);
    if ((code & 0x0fe00000) == 0x02800000) add(path, to, from, amount);
    if ((code & 0x0fe00000) == 0x02400000) add(path, to, from, -amount);
    if ((code & 0x0fef0ff0) == 0x01a00000) add(path, to, bits(code, 0, 4), 0); // mov
    if ((code & 0x0f20f010) == 0x0000d000) assign(path, SP, 0, false);         // by a register
    if ((code & 0x0e5f00d0) == 0x004d00d0) run_arm_transfer(path, code, true); // ldrd, strd
    if ((code & 0x0e4f0000) == 0x040d0000)
        run_arm_transfer(path, code, false); // ldr, str
    else if (code == 0xe5bef008) // the PLT's way into the loader, after it has pushed lr
        pop(path, 1 << PC);
    else if ((code & 0xfc50f000) == 0xe410f000) // ldr pc
        jump_through(path, from);
    if ((code & 0x0ffffff0) == 0x012fff10) jump_through(path, bits(code, 0, 4));
    if ((code & 0x0ffffff0) == 0x012fff30 || (code & 0x0f000000) == 0x0b000000) call(path);
    if ((code & 0x0f000000) == 0x0a000000)
        branch(path, 4 + sign_extend(bits(code, 0, 24) * 4, 26), code >> 28 != ALWAYS);
}

static uint32_t fetch(Path *path, size_t size) {
    uint32_t code = 0;
    if (!view_read(path->view, cpu_instruction_address(value_of(path, PC)), &code, size))
        path->state = LOST;
    path->registers.values[PC] += size;
    return code;
}

static void run_instruction(Path *path) {
    enum { FIRST_LONG_THUMB = 0xe800 };
    bool is_thumb = value_of(path, PC) & 1;
    uint32_t code = fetch(path, is_thumb ? 2 : 4);
    if (!is_thumb)
        run_arm(path, code);
    else if (code < FIRST_LONG_THUMB)
        run_short_thumb(path, code);
    else
        run_long_thumb(path, code << 16 | fetch(path, 2));
}

static bool accept(const Path *path, Registers *registers) {
    if (path->state != RETURNED || !register_is_known(&path->registers, SP) ||
        value_of(path, SP) < registers->values[SP] ||
        !cpu_follows_call(path->view, value_of(path, PC)))
        return false;
    *registers = path->registers;
    return true;
}

bool cpu_step_by_looking_ahead(Registers *registers, View *view, bool interrupted) {
    for (unsigned attempt = 0; attempt < MOST_PATHS; attempt++) {
        Path path = {.view = view, .registers = *registers, .chance = attempt};
        if (!interrupted) call(&path);
        for (int count = 0; count < MOST_INSTRUCTIONS && path.state == RUNNING; count++)
            run_instruction(&path);
        if (accept(&path, registers)) return true;
    }
    return false;
}

// The registers that the instruction pushes, if lr is one of them; else zero.
static unsigned prologue_list(View *view, uintptr_t pc) {
    uint32_t code;
    if (!VIEW_READ(view, cpu_instruction_address(pc), &code)) return 0;
    if (pc & 1 && (code & 0xff00) == 0xb500) return bits(code, 0, 8) | 1 << LR;
    if (pc & 1) code = rotate_right(code, 16);
    return (code & 0xffffe000) == 0xe92d4000 ? bits(code, 0, 16) : 0;
}

// How far the code from `pc` to the first call moves the stack pointer down.
static uintptr_t frame_size(View *view, uintptr_t pc) {
    enum { LONGEST_PROLOGUE = 32 };
    Path path = {.view = view, .registers = {.values[PC] = pc, .known = 1 << SP | 1 << LR}};
    intptr_t lowest = 0;
    for (int count = 0; count < LONGEST_PROLOGUE && register_is_known(&path.registers, LR) &&
                        register_is_known(&path.registers, SP) && path.state == RUNNING;
         count++) {
        if ((intptr_t)value_of(&path, SP) < lowest) lowest = (intptr_t)value_of(&path, SP);
        run_instruction(&path);
    }
    return (uintptr_t)-lowest;
}

bool cpu_step_by_looking_back(Registers *registers, View *view) {
    uintptr_t pc = registers->values[PC];
    unsigned list = 0;
    for (int count = 0; !list && count < MOST_INSTRUCTIONS; count++)
        list = prologue_list(view, pc -= pc & 1 ? 2 : 4);
    if (!list) return false;
    Path path = {.view = view, .registers = *registers};
    add(&path, SP, SP, frame_size(view, pc) - (uintptr_t)__builtin_popcount(list) * WORD_SIZE);
    pop(&path, list);
    add(&path, PC, LR, 0);
    return accept(&path, registers);
}

#endif
