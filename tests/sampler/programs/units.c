// Unit tests of the sampler's parts, linked with its sources and run under the sanitizers.
#include "scenario.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "sampler/inheritance.h"
#include "sampler/options.h"
#include "sampler/platform.h"
#include "sampler/ring.h"
#include "sampler/seccomp.h"
#include "unwind/expression.h"
#include "unwind/symbols.h"
#include "unwind/walker.h"
#include "writer/bytes.h"
#include "writer/ids.h"

static uint64_t next_random(void) {
    static uint64_t state;
    return scramble(++state);
}

// A made-up address space of two blocks.
enum { FAKE_START = 0x10000, FAKE_STACK = FAKE_START + BLOCK_SIZE };
static uint8_t fake[2 * BLOCK_SIZE];
static View view;

static bool read_fake(const Memory *memory, uintptr_t address, void *out, size_t size) {
    (void)memory;
    if (address < FAKE_START || size > sizeof fake || address - FAKE_START > sizeof fake - size)
        return false;
    memcpy(out, fake + (address - FAKE_START), size);
    return true;
}

static void place(const uint8_t *bytes, size_t size) {
    static const Memory memory = {read_fake, 0};
    memcpy(fake, bytes, size);
    for (uintptr_t word = 0; word < BLOCK_SIZE / sizeof word; word++)
        memcpy(fake + BLOCK_SIZE + word * sizeof word, &(uintptr_t){1000 + word}, sizeof word);
    view_reset(&view, &memory);
}

#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

static Registers registers_at(uintptr_t pc) {
    Registers registers = {0};
    register_set(&registers, REGISTER_PC, pc);
    register_set(&registers, REGISTER_SP, FAKE_STACK);
    register_set(&registers, REGISTER_FP, FAKE_STACK + 80);
    return registers;
}

enum { FAILS = 424242 };

static uintptr_t evaluate(uintptr_t pc, const uint8_t *code, size_t size) {
    place(code, size);
    Registers registers = registers_at(pc);
    uintptr_t result;
    Stream stream = {&view, FAKE_START, UINTPTR_MAX, false};
    return expression_evaluate(stream, &view, &registers, NULL, &result) ? result : FAILS;
}

SCENARIO(expressions) {
    // A PLT stub: rsp + 8 + ((rip & 15) >= 11 ? 8 : 0).
#define PLT BYTES(11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22)
    CHECK(evaluate(0x40a, PLT) == FAKE_STACK + 8);
    CHECK(evaluate(0x40b, PLT) == FAKE_STACK + 16);
    CHECK(evaluate(0, BYTES(3, 0x76, 0x78, 0x06)) == 1009);          // *(rbp - 8)
    CHECK(evaluate(0, BYTES(5, 0x09, 0xfe, 0x35, 0x16, 0x1c)) == 7); // -2 5 swap minus
    CHECK(evaluate(0, BYTES(6, 0x37, 0x31, 0x28, 1, 0, 0x32)) == 7); // a branch over lit2
    CHECK(evaluate(0, BYTES(3, 0x2f, 0xfd, 0xff)) == FAILS);         // a loop
    CHECK(evaluate(0, BYTES(2, 0x31, 0x22)) == FAILS);               // too few operands
    CHECK(evaluate(0, BYTES(2, 0x30, 0x06)) == FAILS);               // *0
    CHECK(evaluate(0, BYTES(2, 0x70, 0)) == FAILS);                  // an unknown register
}

static uintptr_t return_address_at(uintptr_t offset, const uint8_t *code, size_t size) {
    static CfiMachine machine;
    place(code, size);
    // The first five bytes are the common entry's.
    machine.fde = (Fde){.function_start = 0x400,
                        .common_instructions = {&view, FAKE_START, FAKE_START + 5, false},
                        .instructions = {&view, FAKE_START + 5, FAKE_START + size, false},
                        .code_alignment = 1,
                        .data_alignment = (uint64_t)-8,
                        .return_register = REGISTER_PC};
    Rule rule;
    Registers frame = registers_at(0x400 + offset), caller;
    bool stepped =
        cfi_rule(&machine, 0x400 + offset, &rule) && cfi_step(&rule, &view, &frame, &caller);
    return stepped ? caller.values[REGISTER_PC] : FAILS;
}

SCENARIO(frame_rules) {
#define COMMON 0x0c, 7, 8, 0x90, 1
    // 0: push %rbp   1: mov %rsp, %rbp   4: ...   9: leave   10: ret   11: more of the body
#define FUNCTION                                                                                   \
    BYTES(COMMON, 0x41, 0x0e, 16, 0x86, 2, 0x43, 0x0d, 6, 0x46, 0x0a, 0x0c, 7, 8, 0x41, 0x0b)
    const uintptr_t expected[] = {1000, 1001, 1001, 1001, 1011, 1011,
                                  1011, 1011, 1011, 1011, 1000, 1011};
    for (uintptr_t offset = 0; offset < LENGTH(expected); offset++)
        CHECK(return_address_at(offset, FUNCTION) == expected[offset]);
    CHECK(return_address_at(0, BYTES(COMMON, 0x09, 16, 6)) == FAKE_STACK + 80); // in a register
    CHECK(return_address_at(0, BYTES(COMMON, 0x0b)) == FAILS);    // nothing to restore
    CHECK(return_address_at(0, BYTES(COMMON, 0x0e)) == FAILS);    // cut short
    CHECK(return_address_at(0, BYTES(COMMON, 0x3f, 0)) == FAILS); // unknown
}

// This process, with one byte in so many replaced by noise.
static uint64_t noise_period;

static bool read_noisily(const Memory *memory, uintptr_t address, void *out, size_t size) {
    if (!memory_read((const Memory *)memory->handle, address, out, size)) return false;
    for (size_t at = 0; noise_period && (at += next_random() % (2 * noise_period)) < size; at++)
        ((uint8_t *)out)[at] = (uint8_t)next_random();
    return true;
}

static int walk_from_here(const void *one, const void *other) {
    static Modules modules;
    static Walker walker;
    Memory own = own_memory(0);
    ucontext_t context;
    getcontext(&context);
    int whole = 0;
    for (int round = 0; round < 3000; round++) {
        noise_period = round ? (uint64_t)8 << round % 10 : 0;
        modules.count = modules.paths_size = 0;
        modules.program_headers = getauxval(AT_PHDR);
        modules.program_header_count = getauxval(AT_PHNUM);
        modules_forget_strays(&modules);
        memset(&walker, 0, sizeof walker);
        Target target = {{read_noisily, (uintptr_t)&own}, &modules};
        cpu_registers_from_context(&walker.registers, &context);
        walker_start(&walker, &target);
        int depth = 0;
        for (Frame frame; depth < 100 && walker_next(&walker, &frame);) depth++;
        CHECK(round || (walker.state == WALK_REACHED_ROOT && depth >= 6));
        whole += walker.state == WALK_REACHED_ROOT;
    }
    CHECK(whole > 10 && whole < 2900);
    exit(one == other);
}

SCENARIO(corrupt_tables) {
    int pair[] = {1, 2};
    qsort(pair, 2, sizeof *pair, walk_from_here);
    CHECK(!"sorted");
}

// Takes an ELF file with no build id, and the address of its function `work`.
SCENARIO(corrupt_symbols) {
    Memory file = file_memory(open(arguments[0], O_RDONLY));
    Memory noisy = {read_noisily, (uintptr_t)&file};
    uintptr_t address = strtoul(arguments[1], NULL, 0);
    int named = 0;
    for (int round = 0; round < 3000; round++) {
        noise_period = round ? (uint64_t)8 << round % 8 : 0;
        Symbols symbols = {0};
        symbols_load(&symbols, &noisy, &(BuildId){0});
        const Symbol *symbol = symbols_find(&symbols, address + 1, 0);
        named += symbol && strcmp(symbols.names + symbol->name, "work") == 0;
        CHECK(named && (round || !symbols_find(&symbols, 1, 0)));
        symbols_free(&symbols);
    }
    CHECK(named < 3000);
    CHECK(!symbols_load(&(Symbols){0}, &file, &(BuildId){1, {7}}));
}

SCENARIO(guarded_reads) {
    char *pages = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANON, -1, 0), out[16];
    CHECK(mprotect(pages + 4096, 4096, PROT_NONE) == 0);
    Memory own = own_memory(0);
    CHECK(memory_read(&own, (uintptr_t)pages + 4080, out, 16));
    CHECK(!memory_read(&own, (uintptr_t)pages + 4081, out, 16));
    struct iovec pieces[] = {{"ab", 2}, {"cd", 3}, {pages + 4095, 2}};
    CHECK(memory_read_pieces(&own, pieces, 2, (uint8_t *)out) && strcmp(out, "abcd") == 0);
    CHECK(!memory_read_pieces(&own, pieces, 3, (uint8_t *)out));
    CHECK(memory_holds(&own, (uintptr_t)pages, 0) && !memory_holds(&own, (uintptr_t)pages, 1));
    CHECK(!memory_holds(&own, (uintptr_t)pages + 4096, 0));
    CHECK(!memory_read(&own, 0, out, 16) && !memory_read(&own, UINTPTR_MAX - 7, out, 16));
}

SCENARIO(finds_a_guard_page_anywhere_in_own_stack) {
    enum { BLOCKS = 5 };
    static View own_view;
    Memory own = own_memory(0);
    char room[(BLOCKS + 1) * BLOCK_SIZE], *first = room + BLOCK_SIZE - (uintptr_t)room % BLOCK_SIZE;
    char *end = first + (size_t)BLOCKS * BLOCK_SIZE;
    for (char *guard = first; guard < end; guard += BLOCK_SIZE)
        for (char *start = first; start < end; start += BLOCK_SIZE) {
            CHECK(mprotect(guard, BLOCK_SIZE, PROT_NONE) == 0);
            view_reset(&own_view, &own);
            for (char *block = start; block < end; block += BLOCK_SIZE)
                CHECK((const char *)view_block(&own_view, (uintptr_t)block) ==
                      (block == guard ? NULL : block));
            CHECK(mprotect(guard, BLOCK_SIZE, PROT_READ | PROT_WRITE) == 0);
        }
}

static bool is_read_in_place(const void *address) {
    static View own_view;
    Memory own = own_memory(0);
    view_reset(&own_view, &own);
    uintptr_t block = (uintptr_t)address / BLOCK_SIZE * BLOCK_SIZE;
    return (uintptr_t)view_block(&own_view, (uintptr_t)address) == block;
}

static void *reads_only_own_stack_in_place(void *foreign) {
    CHECK(is_read_in_place(__builtin_frame_address(0)) && !is_read_in_place(fake));
    CHECK(!is_read_in_place(foreign));
    return NULL;
}

// The last stack has no guard page, and other memory right below it.
SCENARIO(reads_in_place) {
    enum { SIZE = 1 << 20 };
    char *pages = mmap(NULL, 2UL * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    reads_only_own_stack_in_place(pages);
    run_thread(reads_only_own_stack_in_place, pages);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstack(&attributes, pages + SIZE, SIZE) == 0);
    CHECK(!pthread_create(&thread, &attributes, reads_only_own_stack_in_place, pages + SIZE - 1));
    CHECK(pthread_join(thread, NULL) == 0);
}

enum { RING_ITEMS = 200000 };

static void *produce(void *ring) {
    for (uint64_t item = 0; item < RING_ITEMS; item++) {
        while (ring_used(ring) + sizeof item > ((Ring *)ring)->capacity) sched_yield();
        ring_push(ring, &(uint64_t){scramble(item)}, sizeof item);
    }
    return NULL;
}

SCENARIO(ring_wraps) {
    static uint8_t data[10007];
    Ring ring = {.data = data, .capacity = sizeof data};
    pthread_t producer = start_thread(produce, &ring);
    for (uint64_t item = 0, taken; item < RING_ITEMS; item++) {
        while (!ring_used(&ring)) sched_yield();
        ring_pop(&ring, &taken, sizeof taken);
        CHECK(taken == scramble(item));
    }
    CHECK(pthread_join(producer, NULL) == 0);
}

SCENARIO(ids_are_stable) {
    Ids ids = {0};
    uint32_t id;
    for (uint32_t chunk = 1; chunk <= 2; chunk++)
        for (uint32_t key = 1; key <= 5000; key++) {
            Digest digest = digest_number((Digest){0}, key);
            CHECK(ids_claim(&ids, digest, chunk, &id) && id == key);
            CHECK(!ids_claim(&ids, digest, chunk, &id) && id == key);
        }
    ids_forget(&ids);
    CHECK(ids_claim(&ids, digest_number((Digest){0}, 1), 3, &id) && id == 5001);
    ids.last_id = MOST_IDS;
    ids_forget(&ids);
    CHECK(ids_claim(&ids, digest_number((Digest){0}, 1), 4, &id) && id == 1);
}

static bool holds(const Bytes *bytes, const uint8_t *start, size_t size) {
    return bytes->size >= size && memcmp(bytes->data, start, size) == 0;
}

SCENARIO(encodings) {
    Bytes bytes = {0};
    PUT_VARINTS(&bytes, 127, 128, UINT64_MAX);
    CHECK(holds(&bytes, BYTES(127, 128, 1, 255, 255, 255, 255, 255, 255, 255, 255, 255)));
    CHECK(bytes.size == 12);
    for (size_t body = 125; body <= 126; body++) {
        bytes.size = 0;
        size_t start = begin_record(&bytes, 9);
        put_bytes(&bytes, fake, body);
        end_record(&bytes, start);
        CHECK(body == 125 ? holds(&bytes, BYTES(127, 9))
                          : holds(&bytes, BYTES(131, 129, 128, 0, 9)));
    }
}

SCENARIO(option_texts) {
    Options options, again;
    Failure failure;
    const char *given = "file=/a,,b=c,event=wall=1.5ms,alloc=512k,depth=7,max-size=2MB,children=no";
    CHECK(options_parse(&options, given, true, &failure) && options.depth == 7);
    CHECK(strcmp(options.file, "/a,b=c") == 0 && options.interval_ns == 10000000);
    CHECK(options.events[0].interval == 1500000 && options.events[1].interval == 524288);
    CHECK(options.event_count == 2 && options.max_size == 2000000 && !options.follows_children);
    char text[OPTIONS_TEXT_SIZE], text_again[OPTIONS_TEXT_SIZE];
    options_format(&options, text);
    CHECK(options_parse(&again, text, true, &failure) && strcmp(again.file, options.file) == 0);
    options_format(&again, text_again);
    CHECK(strcmp(text, text_again) == 0);
    const char *bad[] = {"file=",    "depth=0",  "depth=1.5",       "run=",
                         "x=1",      "event=",   "interval=1.2.3s", "run=18446744073709551616",
                         "file=a,b", "children", "interval=-1s",    "event=cpu=5k"};
    for (size_t each = 0; each < LENGTH(bad); each++)
        CHECK(!options_parse(&options, bad[each], true, &failure) && failure.code == EINVAL);
}

static void print_inherited(char **environment, Inheritance what) {
    char **space = malloc(inheritance_space(environment) * sizeof *space);
    for (char **each = inheritance_build(environment, what, space); *each; each++) puts(*each);
    puts("");
    free(space);
}

SCENARIO(environments) {
    inheritance_begin("file=x");
    CHECK(inheritance_applies(NULL));
    CHECK(!inheritance_applies((char *[]){OPTIONS_VARIABLE "=file=y", NULL}));
    print_inherited(NULL, INHERIT_SAMPLER_AND_CLOCK);
    print_inherited(arguments, INHERIT_SAMPLER);
    print_inherited(arguments, INHERIT_NOTHING);
}

static bool is_spared_unless(uint32_t offset, uint32_t value, uint32_t verdict) {
    struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ, value, 0, 1),
                                  BPF_STMT(BPF_RET, verdict), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    return seccomp_spares_sampler((uintptr_t) & (struct sock_fprog){LENGTH(steps), steps});
}

SCENARIO(seccomp_filters) {
    CHECK(is_spared_unless(0, SYS_reboot, SECCOMP_RET_KILL));
    CHECK(is_spared_unless(0, SYS_gettid, SECCOMP_RET_ERRNO | EPERM));
    CHECK(!is_spared_unless(0, SYS_gettid, SECCOMP_RET_TRAP));
    CHECK(!is_spared_unless(offsetof(struct seccomp_data, args), 5, SECCOMP_RET_KILL));
    CHECK(!seccomp_spares_sampler(8));
}
