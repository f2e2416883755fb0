// Steps another process from one SIGUSR2 to the next, and walks its stack from outside at every
// instruction. The truth is kept apart, by watching calls, returns and signals as they happen.
#include "sampler/platform.h"

#include "debuggee.h"

#include "unwind/file_tables.h"
#include "unwind/symbols.h"
#include "unwind/walker.h"

enum { MOST_FRAMES = 64 };

// Where execution will go on once the frames above are gone.
typedef struct {
    uintptr_t pc, sp;
    bool is_interrupted;
} Caller;

static Caller callers[MOST_FRAMES];
static size_t depth;

static Modules modules;
static const Target target = {{read_child, 0}, &modules};
static Walker walker;
static Symbols symbols;

static void print_frame(const Frame *frame) {
    if (frame->module == NO_MODULE) {
        printf("[unknown]");
        return;
    }
    const Module *module = &modules.entries[frame->module];
    uintptr_t base = module->start - module->bias;
    const Symbol *symbol = symbols_find(&symbols, base + frame->offset, base + frame->function);
    if (module->is_executable && symbol)
        printf("%s", symbols.names + symbol->name);
    else
        printf("%s+%#zx", module->path, base + frame->offset);
}

// Leaf first. Returns the number of frames, the last of which has no caller.
static size_t walk(const Registers *registers, Frame *frames, Caller *found) {
    walker.registers = *registers;
    walker_start(&walker, &target);
    size_t count = 0;
    for (; count < MOST_FRAMES && walker_next(&walker, &frames[count]); count++)
        found[count] = (Caller){walker.registers.values[REGISTER_PC],
                                walker.registers.values[REGISTER_SP], false};
    return count;
}

static void print_walk(const char *label, const Frame *frames, size_t count) {
    printf("%s ", label);
    while (count--) print_frame(&frames[count]), putchar(count ? ';' : '\n');
}

static void compare_walk(const Registers *registers) {
    Frame frames[MOST_FRAMES] = {0};
    Caller found[MOST_FRAMES] = {0};
    size_t count = walk(registers, frames, found);
    bool agrees = walker.state == WALK_REACHED_ROOT && count == depth + 1;
    for (size_t index = 0; agrees && index < depth; index++)
        agrees = found[index].pc == callers[depth - 1 - index].pc;
    if (!agrees) printf("wrong(%zu@%#x)", depth + 1, (unsigned)frames[0].offset);
    print_walk(agrees ? "right" : "", frames, count);
}

static void push(Caller caller) {
    CHECK(depth < MOST_FRAMES - 1);
    callers[depth++] = caller;
}

// What it is at a function's first instruction.
static Caller caller_on_entry(const Registers *now) {
    uintptr_t sp = now->values[REGISTER_SP], pc = 0;
    if ((int)REGISTER_RETURN != REGISTER_PC)
        return (Caller){cpu_plain_address(now->values[REGISTER_RETURN]), sp, false};
    memory_read(&target.memory, sp, &pc, sizeof pc);
    return (Caller){pc, sp + WORD_SIZE, false};
}

static bool has_called(const Registers *before, const Registers *now) {
    enum { LONGEST_CALL = 8, FIRST_LONG_THUMB = 0xe800 };
    uintptr_t from = before->values[REGISTER_PC];
    Caller caller = caller_on_entry(now);
    if (caller.pc == now->values[REGISTER_PC] || caller.sp != before->values[REGISTER_SP])
        return false;
    if ((int)REGISTER_RETURN == REGISTER_PC) return caller.pc - from - 1 < LONGEST_CALL;
    uint16_t code = FIRST_LONG_THUMB;
    if (from & 1) memory_read(&target.memory, from - 1, &code, sizeof code);
    return caller.pc == from + (code < FIRST_LONG_THUMB ? 2 : 4);
}

// An emulator takes one more step after a system call, so it can be past the interrupted place.
static bool has_returned(const Registers *now) {
    enum { NEARBY = 64 };
    const Caller *caller = &callers[depth - 1];
    uintptr_t sp = now->values[REGISTER_SP];
    if (caller->is_interrupted) return sp - caller->sp < NEARBY;
    return now->values[REGISTER_PC] == caller->pc && sp >= caller->sp;
}

static void describe_target(const char *program) {
    ElfW(auxv_t) vector[64] = {0};
    read_auxiliary_vector(vector, sizeof vector);
    for (const ElfW(auxv_t) *each = vector; each->a_type; each++) {
        if (each->a_type == AT_PHDR) modules.program_headers = each->a_un.a_val;
        if (each->a_type == AT_PHNUM) modules.program_header_count = each->a_un.a_val;
        if (each->a_type == AT_SYSINFO_EHDR) modules.vdso_start = each->a_un.a_val;
    }
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d", child);
    file_tables_update(&modules, &target.memory, folder);
    Module *executable = &modules.entries[0];
    Memory file = file_memory(open(program, O_RDONLY));
    CHECK(executable->is_executable && symbols_load(&symbols, &file, &executable->build_id));
#if defined(__arm__) || defined(__aarch64__) // /proc has the emulator's file
    view_reset(&walker.view, &target.memory);
    CHECK(file_tables_read(executable, &walker.view, &file));
#endif
}

// Takes the program's path, that of the emulator's socket, and the command.
SCENARIO(steps) {
    launch(arguments[1], arguments + 2);
    while (resume(false, 0) != SIGUSR2) continue;
    describe_target(arguments[0]);

    // These are borne out as the program returns to them.
    Registers now = child_registers();
    Frame frames[MOST_FRAMES] = {0};
    Caller found[MOST_FRAMES] = {0};
    for (size_t count = walk(&now, frames, found) - 1; count--;) push(found[count]);

    for (int signal = 0, stop; (stop = resume(true, signal)) != SIGUSR2;) {
        Registers before = now;
        now = child_registers();
        if (signal) {
            push((Caller){before.values[REGISTER_PC], before.values[REGISTER_SP], true});
            push(caller_on_entry(&now));
        } else if (has_called(&before, &now)) {
            push(caller_on_entry(&now));
        } else {
            bool was_interrupted = depth && callers[depth - 1].is_interrupted;
            if (depth && has_returned(&now)) depth--;
            if (was_interrupted && depth && has_returned(&now)) depth--;
        }
        compare_walk(&now);
        signal = stop == SIGHUP || stop == SIGINT ? stop : 0;
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}
