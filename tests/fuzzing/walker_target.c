// Takes its input for a program's file and its image in memory, and walks stacks through it. What
// is not an ELF file serves as ARM's tables and as a perf map.
#include "sampler/platform.h"

#include <stdio.h>
#include <stdlib.h>

#include "unwind/exidx.h"
#include "unwind/file_tables.h"
#include "unwind/symbols.h"
#include "unwind/walker.h"
#include "writer/perf_map.h"

enum { IMAGE = 0x400000, STACK = 0x7000000, STACK_WORDS = 512, WALKS = 24, MOST_FRAMES = 32 };

static const uint8_t *input;
static size_t input_size;
static uintptr_t stack[STACK_WORDS];

static Modules modules;
static Walker walker;

static struct {
    size_t ends[WALK_STATE_COUNT], eh_frame, debug_frame, go, symbols, exidx, perf_map;
} counts;

static bool read_file(const Memory *memory, uintptr_t offset, void *out, size_t size) {
    (void)memory;
    if (offset > input_size || size > input_size - offset) return false;
    memcpy(out, input + offset, size);
    return true;
}

// The image's last block is filled up with zeros, as a mapping's is.
static bool read_process(const Memory *memory, uintptr_t address, void *out, size_t size) {
    if (address - STACK < sizeof stack && size <= sizeof stack - (address - STACK))
        return memcpy(out, (char *)stack + (address - STACK), size);
    size_t offset = address - IMAGE, mapped = (input_size / BLOCK_SIZE + 1) * BLOCK_SIZE;
    if (offset >= mapped || size > mapped - offset) return false;
    memset(out, 0, size);
    size_t left = offset < input_size ? input_size - offset : 0;
    read_file(memory, offset, out, size < left ? size : left);
    return true;
}

static const Memory file = {read_file, 0};
static const Target target = {{read_process, 0}, &modules};

static uintptr_t code_address(uint64_t number) {
    enum { CODE_START = 0x100, CODE_SIZE = 0x180 };
    return IMAGE + CODE_START + scramble(number) % CODE_SIZE;
}

static void walk(uintptr_t pc, const Symbols *symbols) {
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        register_set(&walker.registers, number, STACK + 256 + number * WORD_SIZE);
    register_set(&walker.registers, REGISTER_FP, STACK + 1024);
    register_set(&walker.registers, REGISTER_PC, pc);
    walker_start(&walker, &target);
    Frame frame;
    for (int depth = 0; depth < MOST_FRAMES && walker_next(&walker, &frame); depth++) {
        const Symbol *symbol = symbols_find(symbols, IMAGE + frame.offset, IMAGE + frame.function);
        counts.symbols += symbol && strlen(symbols->names + symbol->name);
    }
    counts.ends[walker.state]++;
}

static bool is_any(const Module *module, View *view) {
    return module && view;
}

static void try_as_program(void) {
    ElfHeader header;
    if (!memory_read(&file, 0, &header, sizeof header)) return;
    modules.program_headers = IMAGE + header.e_phoff;
    modules.program_header_count = header.e_phnum % 32;
    modules.count = modules.paths_size = 0;
    modules_forget_strays(&modules);
    memset(&walker.rules, 0, sizeof walker.rules);
    modules_survey(&modules, &walker.view, &walker.search, is_any);

    Symbols symbols = {0};
    Module *module = modules.entries;
    if (modules.count) symbols_load(&symbols, &file, &module->build_id);
    if (modules.count && file_tables_read(module, &walker.view, &file) && module->tables) {
        counts.eh_frame += module->tables->eh_frame.count;
        counts.debug_frame += module->tables->debug_frame.count;
        counts.go += module->tables->go.function_count;
    }
    for (unsigned number = 0; number < WALKS; number++) walk(code_address(number), &symbols);
    symbols_free(&symbols);
    file_tables_free(&modules);
}

static void try_as_exidx(void) {
    Rule rule;
    counts.exidx +=
        exidx_rule(&walker.view, (Range){IMAGE, IMAGE + 16}, UINTPTR_MAX, &rule) == RULE_FULL;
}

static void try_as_perf_map(void) {
    PerfMap map = {0};
    Namer *namer = perf_map_start(&map, "", 0);
    perf_map_add(&map, (const char *)input, input_size);
    for (uint64_t address = 0x401000; address < 0x401200; address += 32) {
        FrameName name = {0};
        namer->name_frame(namer, &(Frame){.function = address}, &name);
        counts.perf_map += name.name && strlen(name.name);
    }
    perf_map_free(&map);
}

static void print_counts(void) {
    printf("whole stacks: %zu\nbad stacks: %zu\n", counts.ends[WALK_REACHED_ROOT],
           counts.ends[WALK_BAD_STACK]);
    printf("no table: %zu\nbad table: %zu\n", counts.ends[WALK_NO_UNWIND_INFO],
           counts.ends[WALK_BAD_UNWIND_INFO]);
    printf("eh_frame: %zu\ndebug_frame: %zu\n", counts.eh_frame, counts.debug_frame);
    printf("go: %zu\nsymbols: %zu\n", counts.go, counts.symbols);
    printf("exidx: %zu\nperf map: %zu\n", counts.exidx, counts.perf_map);
}

int LLVMFuzzerInitialize(void) {
    // Return addresses, with a frame pointer among every few.
    for (size_t index = 0; index < STACK_WORDS; index++)
        stack[index] = index % 4 ? code_address(index) : STACK + (index + 8) * WORD_SIZE;
    return atexit(print_counts);
}

static bool is_elf(const uint8_t *data, size_t size) {
    return size > sizeof(ElfHeader) && memcmp(data, ELFMAG, SELFMAG) == 0;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

// Moving an ELF file's bytes breaks it before any table is reached, so they change in place.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    enum { WINDOW = 8, RARELY = 64 };
    uint64_t chance = scramble(seed);
    if (!is_elf(data, size)) return LLVMFuzzerMutate(data, size, capacity);
    if (chance % RARELY == 0) return chance / RARELY % size;
    LLVMFuzzerMutate(data + chance / RARELY % (size - WINDOW), WINDOW, WINDOW);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input = data;
    input_size = size;
    view_reset(&walker.view, &target.memory);
    if (is_elf(data, size)) {
        try_as_program();
    } else {
        try_as_exidx();
        try_as_perf_map();
    }
    return 0;
}
