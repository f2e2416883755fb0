// Loads a library, and prints its unwind rule for each address on standard input.
#include "sampler/platform.h"

#include "scenario.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include "unwind/rules.h"

static View view;

static void print_expression(uintptr_t address) {
    Stream stream = {&view, address, UINTPTR_MAX, false};
    for (uint64_t size = stream_uleb(&stream); size; size--) printf("%02x", stream_byte(&stream));
}

static void print_rule(const Rule *rule) {
    static const char *const kinds[] = {"",         "UNDEFINED",  "OFFSET",        "VAL_OFFSET",
                                        "REGISTER", "EXPRESSION", "VAL_EXPRESSION"};
    if (rule->cfa_register == CFA_BY_EXPRESSION)
        print_expression(rule->origin + (uintptr_t)rule->cfa_expression);
    else
        printf("r%d%+d", rule->cfa_register, rule->cfa_operand);
    for (int number = 0; number < REGISTER_COUNT; number++) {
        Saved saved = rule->saved[number];
        if (saved.kind == SAVED_UNCHANGED) continue;
        printf(" r%d=%s:", number, kinds[saved.kind]);
        if (saved.kind >= SAVED_AT_EXPRESSION)
            print_expression(rule->origin + (uintptr_t)saved.operand);
        else if (saved.kind != SAVED_NOWHERE)
            printf("%d", saved.operand);
    }
    putchar('\n');
}

// Each word of this memory holds a hash of its address.
static bool read_hashes(const Memory *memory, uintptr_t address, void *out, size_t size) {
    (void)memory;
    for (size_t at = 0; at < size / WORD_SIZE; at++)
        ((uintptr_t *)out)[at] = scramble(address + at * WORD_SIZE);
    return true;
}

static void check_compact_form(const CompactRule *compact, const Rule *rule) {
    static const Memory memory = {read_hashes, 0};
    static View stack;
    if (!stack.memory) view_reset(&stack, &memory);
    Registers frame = {.known = ALL_REGISTERS}, caller;
    for (int number = 0; number < REGISTER_COUNT; number++)
        frame.values[number] = 0x10fc0 + (uintptr_t)number * 8;
    CHECK(cfi_step(rule, &stack, &frame, &caller) && compact_rule_step(compact, &stack, &frame));
    CHECK(memcmp(&frame, &caller, sizeof frame) == 0);
}

SCENARIO(rules_of) {
    static Modules modules;
    static ModuleSearch search;
    static RuleCache cache;
    struct link_map *library;
    CHECK(dlinfo(dlopen(arguments[0], RTLD_LAZY), RTLD_DI_LINKMAP, &library) == 0);
    modules.program_headers = getauxval(AT_PHDR);
    modules.program_header_count = getauxval(AT_PHNUM);
    Memory memory = own_memory(0);
    view_reset(&view, &memory);
    size_t compact_count = 0;
    for (uintptr_t address; scanf("%zx", &address) == 1;) {
        uintptr_t pc = library->l_addr + address;
        size_t module = modules_find(&modules, &view, &search, pc);
        CHECK(module != NO_MODULE);
        const CachedRule *cached = rules_learn(&cache, &view, &modules, module, pc);
        const Rule *rule = rules_in_full(&cache, &view, &modules, cached);
        CHECK(rule && rules_recall(&cache, pc) == cached);
        printf("%x ", cached->function);
        print_rule(rule);
        if (cached->kind == RULE_COMPACT) check_compact_form(&cached->compact, rule);
        compact_count += cached->kind == RULE_COMPACT;
    }
    printf("%zu\n", compact_count);
}
