#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/exidx.h"

enum { SP = 13, LR = 14, PC = 15, CANNOT_UNWIND = 1, FINISH = 0xb0 };

// Instructions are bytes, which are taken from the high end of each word.
typedef struct {
    Stream words;
    uint32_t word;
    unsigned bytes_left;
} Program;

static uint8_t next_byte(Program *program) {
    if (!program->bytes_left) {
        if (!stream_has_more(&program->words)) return FINISH;
        program->word = (uint32_t)stream_unsigned(&program->words, 4);
        program->bytes_left = 4;
    }
    return (uint8_t)(program->word >> 8 * --program->bytes_left);
}

// A distance of 31 bits from the word that holds it.
static uintptr_t follow(uintptr_t address, uint32_t word) {
    return address + (uintptr_t)sign_extend(word & INT32_MAX, 31);
}

// The address of the second word of the last entry that starts at or before `pc`, or zero.
static uintptr_t search(View *view, Range table, uintptr_t pc) {
    enum { ENTRY_SIZE = 8 };
    uintptr_t found = 0;
    for (size_t low = 0, high = (table.end - table.start) / ENTRY_SIZE; low < high;) {
        size_t middle = low + (high - low) / 2;
        uintptr_t entry = table.start + middle * ENTRY_SIZE;
        uint32_t start;
        if (!VIEW_READ(view, entry, &start)) return 0;
        if (follow(entry, start) <= pc) {
            found = entry + 4;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static Program open_program(View *view, uintptr_t address) {
    Stream words = {.view = view, .at = address, .end = UINTPTR_MAX};
    uint32_t word = (uint32_t)stream_unsigned(&words, 4), more = 0;
    unsigned bytes = 3;
    if (!(word >> 31)) { // a personality routine; those of GCC and LLVM put the count next
        word = (uint32_t)stream_unsigned(&words, 4);
        more = word >> 24;
    } else if (word >> 24 & 0xf) {
        more = word >> 16 & 0xff;
        bytes = 2;
    }
    words.end = words.at + (uintptr_t)more * 4;
    return (Program){words, word, bytes};
}

// While the program runs, the CFA stands for its virtual stack pointer, and offsets count from the
// CFA's register.
static bool move(Rule *rule, int64_t distance) {
    enum { LARGEST_FRAME = 1 << 26 };
    int64_t offset = rule->cfa_operand + distance;
    rule->cfa_operand = (int32_t)offset;
    return offset > -LARGEST_FRAME && offset < LARGEST_FRAME;
}

static bool pop(Rule *rule, unsigned list) {
    for (unsigned number = 0; list >> number && number < REGISTER_COUNT; number++)
        if (list >> number & 1) {
            rule->saved[number] = (Saved){SAVED_AT_OFFSET, rule->cfa_operand};
            rule->cfa_operand += 4;
        }
    if (list >> PC & 1) rule->return_register = REGISTER_PC, rule->is_signal_frame = true;
    return list && move(rule, 0);
}

static bool move_to_register(Rule *rule, unsigned number) {
    for (const Saved *saved = rule->saved; saved < rule->saved + REGISTER_COUNT; saved++)
        if (saved->kind != SAVED_UNCHANGED) return false;
    rule->cfa_register = (uint8_t)number;
    rule->cfa_operand = 0;
    return number != SP && number != PC;
}

static int64_t next_uleb(Program *program) {
    int64_t value = 0;
    for (unsigned shift = 0; shift < 28; shift += 7) {
        uint8_t byte = next_byte(program);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80) break;
    }
    return value;
}

static bool execute(Program *program, uint8_t opcode, Rule *rule) {
    enum { DOUBLE = 8 };
    int64_t small = (opcode & 0x3f) * 4L + 4, count = (opcode & 7) + 1;
    if (opcode < 0x80) return move(rule, opcode < 0x40 ? small : -small);
    if (opcode < 0x90) return pop(rule, ((opcode & 15U) << 8 | next_byte(program)) << 4);
    if (opcode < 0xa0) return move_to_register(rule, opcode & 15);
    if (opcode < 0xb0) return pop(rule, ((1U << count) - 1) << 4 | (opcode & 8 ? 1U << LR : 0));
    if (opcode == 0xb1) return pop(rule, next_byte(program) & 15);
    if (opcode == 0xb2) return move(rule, 0x204 + next_uleb(program) * 4);
    // The rest pop floating-point registers; the older way of saving them adds a word.
    if (opcode == 0xb3 || opcode == 0xc8 || opcode == 0xc9)
        return move(rule, ((next_byte(program) & 15) + 1L) * DOUBLE + (opcode == 0xb3 ? 4 : 0));
    if ((opcode & 0xf8) == 0xb8) return move(rule, count * DOUBLE + 4);
    return (opcode & 0xf8) == 0xd0 && move(rule, count * DOUBLE);
}

RuleKind exidx_rule(View *view, Range table, uintptr_t pc, Rule *rule) {
    uintptr_t entry = search(view, table, pc);
    uint32_t word;
    if (!entry || !VIEW_READ(view, entry, &word) || word == CANNOT_UNWIND) return RULE_ABSENT;
    Program program = open_program(view, word >> 31 ? entry : follow(entry, word));
    *rule = (Rule){.cfa_register = REGISTER_SP, .return_register = REGISTER_RETURN};
    for (uint8_t opcode; (opcode = next_byte(&program)) != FINISH;)
        if (!execute(&program, opcode, rule)) return RULE_CORRUPT;
    for (Saved *saved = rule->saved; saved < rule->saved + REGISTER_COUNT; saved++)
        if (saved->kind == SAVED_AT_OFFSET) saved->operand -= rule->cfa_operand;
    return program.words.failed ? RULE_CORRUPT : RULE_FULL;
}

#endif
