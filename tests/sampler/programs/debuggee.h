// A child that stepper.c controls: by ptrace, or through the debugger's socket of an emulator.
#pragma once

#include "scenario.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/user.h>

#include "unwind/cpu.h"

static pid_t child;

static void start_child(char **command, bool is_traced) {
    CHECK((child = fork()) >= 0);
    if (child) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    CHECK(!is_traced || ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
    execvp(command[0], command);
    CHECK(!"started");
}

#if defined(__x86_64__) || defined(__i386__)

// Returns the signal with which it stops next.
static int resume(bool steps, int signal) {
    int status;
    CHECK(ptrace(steps ? PTRACE_SINGLESTEP : PTRACE_CONT, child, 0, (long)signal) == 0);
    CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
    return WSTOPSIG(status);
}

static void launch(const char *socket_path, char **command) {
    (void)socket_path;
    start_child(command, true);
    CHECK(waitpid(child, NULL, 0) == child);
}

static bool read_child(const Memory *memory, uintptr_t address, void *out, size_t size) {
    (void)memory;
    struct iovec to = {out, size}, from = {(void *)address, size};
    return process_vm_readv(child, &to, 1, &from, 1, 0) == (ssize_t)size;
}

static Registers child_registers(void) {
    struct user_regs_struct r;
    CHECK(ptrace(PTRACE_GETREGS, child, 0, &r) == 0);
#ifdef __x86_64__
    return (Registers){{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
                        r.r11, r.r12, r.r13, r.r14, r.r15, r.rip},
                       ALL_REGISTERS};
#else
    return (Registers){{r.eax, r.ecx, r.edx, r.ebx, r.esp, r.ebp, r.esi, r.edi, r.eip},
                       ALL_REGISTERS};
#endif
}

static void read_auxiliary_vector(void *out, size_t capacity) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/auxv", child);
    CHECK(read(open(path, O_RDONLY), out, capacity) > 0);
}

#else

static FILE *replies;
static char reply[8192];

// One exchange in gdb's remote protocol. Returns the reply's length.
static size_t ask(const char *request) {
    unsigned sum = 0;
    for (const char *each = request; *each; each++) sum += (uint8_t)*each;
    CHECK(dprintf(fileno(replies), "+$%s#%02x", request, sum % 256) > 0);
    size_t size = 0;
    int byte;
    while ((byte = getc(replies)) != '$') CHECK(byte != EOF);
    while ((byte = getc(replies)) != '#') {
        CHECK(byte != EOF && size + 1 < sizeof reply);
        reply[size++] = (char)(byte == '}' ? getc(replies) ^ 0x20 : byte);
    }
    reply[size] = 0;
    getc(replies), getc(replies);
    return size;
}

static void decode(const char *text, void *out, size_t size) {
    for (size_t at = 0; at < 2 * size; at++) {
        uint8_t *byte = (uint8_t *)out + at / 2;
        *byte = (uint8_t)(*byte << 4 | (text[at] <= '9' ? text[at] - '0' : text[at] - 'a' + 10));
    }
}

// gdb numbers the first few signals as Linux does.
static int resume(bool steps, int signal) {
    enum { GDB_SIGUSR2 = 31 };
    char request[24];
    snprintf(request, sizeof request, signal ? "C%02x" : "c", signal);
    if (steps) snprintf(request, sizeof request, signal ? "vCont;S%x" : "s", signal);
    CHECK(ask(request) >= 3 && strchr("ST", reply[0]));
    uint8_t number = 0;
    decode(reply + 1, &number, 1);
    return number == GDB_SIGUSR2 ? SIGUSR2 : number;
}

static void launch(const char *socket_path, char **command) {
    start_child(command, false);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", socket_path);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    while (connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        CHECK(waitpid(child, NULL, WNOHANG) == 0);
        usleep(10000);
    }
    CHECK((replies = fdopen(fd, "r")));
}

static bool read_child(const Memory *memory, uintptr_t address, void *out, size_t size) {
    enum { LARGEST_REPLY = 2048 };
    (void)memory;
    for (size_t done = 0, part; done < size; done += part) {
        part = size - done < LARGEST_REPLY ? size - done : LARGEST_REPLY;
        char request[48];
        snprintf(request, sizeof request, "m%zx,%zx", address + done, part);
        if (ask(request) != 2 * part) return false;
        decode(reply, (char *)out + done, part);
    }
    return true;
}

static Registers child_registers(void) {
    Registers registers = {.known = ALL_REGISTERS};
    uint32_t status = 0;
    size_t size = ask("g");
    decode(reply, registers.values, sizeof registers.values);
    decode(reply + size - 2 * sizeof status, &status, sizeof status);
    if (WORD_SIZE == 4) registers.values[REGISTER_PC] |= status >> 5 & 1; // Thumb
    return registers;
}

static void read_auxiliary_vector(void *out, size_t capacity) {
    size_t size = ask("qXfer:auxv:read::0,400");
    CHECK(size > 1 && size <= capacity);
    memcpy(out, reply + 1, size - 1);
}

#endif
