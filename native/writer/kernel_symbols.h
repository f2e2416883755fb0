// Names kernel frames from /proc/kallsyms. A frame's `function` is its address, or zero if it
// stands for the kernel as a whole. Not for signal handlers.
#pragma once

#include "writer/bytes.h"
#include "writer/namer.h"

typedef struct {
    Namer namer;
    Bytes entries, names;
} KernelSymbols;

// An empty table, which names every frame as the kernel.
void kernel_symbols_start(KernelSymbols *symbols);
// Takes some tens of milliseconds. False if the system hides the addresses.
bool kernel_symbols_load(KernelSymbols *symbols);
void kernel_symbols_free(KernelSymbols *symbols);
