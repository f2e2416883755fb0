#include "scenario.h"

#include <sys/mman.h>
#include <ucontext.h>

BURNER(work)

FRAME void recurse(int depth, double ms) {
    depth ? recurse(depth - 1, ms) : work(ms);
}

SCENARIO(deep) {
    recurse(atoi(arguments[0]), 300);
}

// Each stack is new, so the writer has much to do.
SCENARIO(ever_changing) {
    for (int round = 0; cpu_ms() < atof(arguments[0]); round++) recurse(round % 200, 1);
}

FRAME void on_signal(int signal) {
    (void)signal;
    work(300);
}

SCENARIO(in_handler) {
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
}

SCENARIO(in_vdso) {
    for (double end = cpu_ms() + 300; cpu_ms() < end;)
        for (int call = 0; call < 10000; call++) clock_ms(CLOCK_MONOTONIC);
}

static void *volatile *slot, *callee;
static clockid_t main_clock;

static void *free_the_stub(void *unused) {
    for (double end = clock_ms(main_clock) + 1000; clock_ms(main_clock) < end;) usleep(2000);
    *slot = callee;
    return unused;
}

// Some CPUs are hardly ever interrupted in a stub, so this one is made to jump to itself.
SCENARIO(in_plt) {
    char *stub;
    __asm__("lea pthread_attr_getguardsize@PLT(%%rip), %0" : "=r"(stub));
    const char *operand = (char *)memmem(stub, 8, "\xff\x25", 2) + 2;
    int offset;
    memcpy(&offset, operand, sizeof offset);
    slot = (void *)(operand + sizeof offset + offset);
    callee = *slot;
    *slot = stub;
    pthread_t thread;
    CHECK(pthread_getcpuclockid(pthread_self(), &main_clock) == 0);
    CHECK(pthread_create(&thread, NULL, free_the_stub, NULL) == 0);
    CHECK(pthread_attr_getguardsize(&(pthread_attr_t){0}, &(size_t){0}) == 0);
}

// GCC describes a frame that is both realigned and of variable size with expressions.
FRAME void realigned(int size, long a, long b, long c, long d, long e, long on_stack) {
    _Alignas(64) volatile char aligned[64];
    volatile char variable[size];
    aligned[0] = variable[0] = (char)(a + b + c + d + e + on_stack);
    work(300);
    aligned[1] = (char)(aligned[0] + variable[0]);
}

SCENARIO(in_realigned_frame) {
    realigned(100, 1, 2, 3, 4, 5, 6);
}

__attribute__((noreturn)) FRAME void work_and_exit(void) {
    burn(300);
    exit(0);
}

// Its return address is the first byte of whatever follows it.
FRAME void ends_with_a_call(void) {
    work_and_exit();
}

SCENARIO(in_last_call) {
    ends_with_a_call();
}

// push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
static const unsigned char generated_code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};

FRAME void called_back(void) {
    burn(300);
}

SCENARIO(in_generated_code) {
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    memcpy(page + 64, generated_code, sizeof generated_code);
    CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
    ((void (*)(void (*)(void)))(page + 64))(called_back);
}

// These spin with a frame pointer of the caller's choice. Two have no unwind table, and the third
// has one that believes the frame pointer.
void bare_leaf(long turns, uintptr_t frame_pointer);
void without_table(long turns, uintptr_t frame_pointer);
void with_false_table(long turns, uintptr_t frame_pointer);
#define SPINNER(name, before, after)                                                               \
    __asm__(".text; .type " name ", @function; " name ": " before "; mov %rbp, %rax;"              \
            "mov %rsi, %rbp; 1: dec %rdi; jnz 1b; mov %rax, %rbp; " after ";"                      \
            ".size " name ", . - " name)
SPINNER("bare_leaf", "", "ret");
SPINNER("without_table", "push $0", "pop %rdi; ret");
SPINNER("with_false_table", ".cfi_startproc; .cfi_def_cfa rbp, 16; .cfi_offset rbp, -16",
        "ret; .cfi_endproc");

SCENARIO(in_bare_leaf) {
    while (cpu_ms() < 300) bare_leaf(1000000, 8);
}

SCENARIO(in_wild_frames) {
    char *guard = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    uintptr_t loop[2] = {(uintptr_t)loop, (uintptr_t)with_false_table + 8};
    uintptr_t wild[] = {8, (uintptr_t)guard, UINTPTR_MAX - 7, (uintptr_t)1 << 47, (uintptr_t)loop};
    while (cpu_ms() < 500)
        for (size_t each = 0; each < sizeof wild / sizeof *wild; each++) {
            without_table(10000000, wild[each]);
            with_false_table(10000000, wild[each]);
        }
}

SCENARIO(in_coroutine) {
    static char stack[32 << 10];
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, called_back, 0);
    CHECK(swapcontext(&outer, &inner) == 0);
}

// The guard page is between the stack pointer and the top of the thread's own stack, and is put
// there after walks have read past it.
static void *spin_below_guard_page(void *unused) {
    char room[3 * 4096];
    char *guard = room + 4096 - (uintptr_t)room % 4096;
    for (double end = cpu_ms() + 300; cpu_ms() < end;) {
        with_false_table(10000000, (uintptr_t)guard);
        CHECK(mprotect(guard, 4096, PROT_NONE) == 0);
        with_false_table(10000000, (uintptr_t)guard);
        CHECK(mprotect(guard, 4096, PROT_READ | PROT_WRITE) == 0);
    }
    return unused;
}

SCENARIO(below_guard_page) {
    spin_below_guard_page(NULL);
    run_thread(spin_below_guard_page, NULL);
}

// Two frames, each of which has the other for its caller.
SCENARIO(in_loop_of_frames) {
    uintptr_t inside = (uintptr_t)with_false_table + 8;
    uintptr_t frames[4] = {(uintptr_t)&frames[2], inside, (uintptr_t)&frames[0], inside};
    while (cpu_ms() < 200) with_false_table(10000000, (uintptr_t)frames);
}

SCENARIO(deletes_itself) {
    CHECK(unlink(self) == 0);
    work(300);
}

// Prints how far below the stack pointer anything was written while it worked.
SCENARIO(measures_stack_use) {
    enum { PAINTED = 64 << 10, RED_ZONE = 128, PAINT = 0x5a };
    volatile char *top = (char *)__builtin_frame_address(0) - RED_ZONE, *at = top - PAINTED;
    while (at < top) *at++ = PAINT;
    spin(600000000);
    for (at = top - PAINTED; at < top && *at == PAINT;) at++;
    printf("%td\n", top - at);
}
