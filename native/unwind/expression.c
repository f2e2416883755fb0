#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/expression.h"

enum {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08, // then 1S, 2U, 2S and so on
    OP_CONST8S = 0x0f,
    OP_CONSTU,
    OP_CONSTS,
    OP_DUP,
    OP_DROP,
    OP_OVER,
    OP_PICK,
    OP_SWAP,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_NEG,
    OP_NOT,
    OP_OR,
    OP_PLUS,
    OP_PLUS_UCONST,
    OP_SHL,
    OP_SHR,
    OP_XOR = 0x27,
    OP_BRA,
    OP_EQ,
    OP_GE,
    OP_GT,
    OP_LE,
    OP_LT,
    OP_NE,
    OP_SKIP,
    OP_LIT0,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
    OP_BREGX = 0x92,
    OP_DEREF_SIZE = 0x94,
    OP_NOP = 0x96,
};

// Branches can loop.
enum { MOST_STEPS = 256 };

// Any error sets `code.failed`.
typedef struct {
    Stream code;
    uintptr_t start;
    View *view;
    const Registers *registers;
    uintptr_t stack[16];
    size_t depth;
} Evaluation;

static uintptr_t fail(Evaluation *run) {
    run->code.failed = true;
    return 0;
}

static void push(Evaluation *run, uintptr_t value) {
    if (run->depth < LENGTH(run->stack))
        run->stack[run->depth++] = value;
    else
        fail(run);
}

static uintptr_t peek(Evaluation *run, size_t below_top) {
    return below_top < run->depth ? run->stack[run->depth - 1 - below_top] : fail(run);
}

static uintptr_t pop(Evaluation *run) {
    return run->depth ? run->stack[--run->depth] : fail(run);
}

static uintptr_t load(Evaluation *run, size_t size) {
    uintptr_t value = 0;
    return size <= sizeof value && view_read(run->view, pop(run), &value, size) ? value : fail(run);
}

static uintptr_t register_plus_offset(Evaluation *run, uint64_t number) {
    if (!register_is_known(run->registers, number)) return fail(run);
    return run->registers->values[number] + stream_sleb(&run->code);
}

static uintptr_t constant(Evaluation *run, unsigned variant) {
    size_t size = (size_t)1 << variant / 2;
    return variant % 2 ? (uintptr_t)stream_signed(&run->code, size)
                       : stream_unsigned(&run->code, size);
}

static uintptr_t combine(Evaluation *run, uint8_t opcode) {
    uintptr_t right = pop(run), left = pop(run);
    switch (opcode) {
    case OP_AND:
        return left & right;
    case OP_OR:
        return left | right;
    case OP_XOR:
        return left ^ right;
    case OP_PLUS:
        return left + right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_SHL:
        return right < 8 * sizeof left ? left << right : 0;
    case OP_SHR:
        return right < 8 * sizeof left ? left >> right : 0;
    case OP_EQ:
        return left == right;
    case OP_NE:
        return left != right;
    case OP_GE:
        return (intptr_t)left >= (intptr_t)right;
    case OP_GT:
        return (intptr_t)left > (intptr_t)right;
    case OP_LE:
        return (intptr_t)left <= (intptr_t)right;
    case OP_LT:
        return (intptr_t)left < (intptr_t)right;
    case OP_SWAP:
        push(run, right);
        return left;
    default:
        return fail(run);
    }
}

static uintptr_t compute(Evaluation *run, uint8_t opcode) {
    if (opcode >= OP_LIT0 && opcode <= OP_LIT31) return opcode - OP_LIT0;
    if (opcode >= OP_BREG0 && opcode <= OP_BREG31)
        return register_plus_offset(run, opcode - OP_BREG0);
    if (opcode >= OP_CONST1U && opcode <= OP_CONST8S) return constant(run, opcode - OP_CONST1U);
    switch (opcode) {
    case OP_BREGX:
        return register_plus_offset(run, stream_uleb(&run->code));
    case OP_CONSTU:
        return stream_uleb(&run->code);
    case OP_CONSTS:
        return stream_sleb(&run->code);
    case OP_DEREF:
        return load(run, sizeof(uintptr_t));
    case OP_DEREF_SIZE:
        return load(run, stream_byte(&run->code));
    case OP_DUP:
        return peek(run, 0);
    case OP_OVER:
        return peek(run, 1);
    case OP_PICK:
        return peek(run, stream_byte(&run->code));
    case OP_NEG:
        return -pop(run);
    case OP_NOT:
        return ~pop(run);
    case OP_PLUS_UCONST:
        return pop(run) + stream_uleb(&run->code);
    default:
        return combine(run, opcode);
    }
}

static void execute(Evaluation *run, uint8_t opcode) {
    if (opcode == OP_SKIP || opcode == OP_BRA) {
        int64_t distance = stream_signed(&run->code, 2);
        if (opcode == OP_SKIP || pop(run)) run->code.at += (uintptr_t)distance;
        if (run->code.at < run->start) fail(run);
    } else if (opcode == OP_DROP) {
        pop(run);
    } else if (opcode != OP_NOP) {
        push(run, compute(run, opcode));
    }
}

bool expression_evaluate(Stream code, View *view, const Registers *registers,
                         const uintptr_t *first, uintptr_t *result) {
    Evaluation run = {.code = code, .view = view, .registers = registers};
    uint64_t size = stream_uleb(&run.code);
    run.start = run.code.at;
    run.code.end = run.start + size;
    if (first) push(&run, *first);
    for (int steps = 0; stream_has_more(&run.code); steps++) {
        if (steps == MOST_STEPS) return false;
        execute(&run, stream_byte(&run.code));
    }
    *result = pop(&run);
    return !run.code.failed;
}

#endif
