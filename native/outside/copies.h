// Copies of a thread's registers and the top of its stack. A copier has the kernel make one each
// time that the thread has used an amount of CPU time; it neither stops nor gets a signal.
#pragma once

#include "engines/perf_event.h"
#include "unwind/cpu.h"

enum { COPY_SIZE = 32 << 10 };

typedef struct {
    uint64_t ticks;
    Registers registers;
    Range range; // of the stack; it ends at a block's end
    uint64_t words[COPY_SIZE / sizeof(uint64_t)];
} Copy;

// Zero is a closed one.
typedef struct {
    PerfRing ring;
} Copier;

// Counts kernel mode too if that is allowed. False if perf events are denied.
bool copies_choose(PerfAttributes *attributes, uint64_t period_ns);

bool copier_open(Copier *copier, const PerfAttributes *attributes, pid_t tid);
void copier_close(Copier *copier);
// False if there are no more.
bool copier_take(Copier *copier, Copy *copy);

static inline bool copier_is_open(const Copier *copier) {
    return copier->ring.header;
}

// Of a thread that is stopped. False if its stack cannot be read in this way.
bool copy_stopped(Copy *copy, pid_t tid, const Registers *registers);

// Reads as the thread's memory was. False if the copy does not have these bytes.
bool copy_read(const Copy *copy, uintptr_t address, void *out, size_t size);
