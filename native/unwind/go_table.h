// The table in which a Go program, stripped or not, keeps each function's name and the size of its
// frame at each instruction. For Go 1.18 and later.
#pragma once

#include "unwind/cfi.h"
#include "unwind/elf_file.h"

// Zero is no table. Places in the table count from its start.
typedef struct {
    uintptr_t address, file_offset; // of the table, in the file
    uintptr_t text;                 // the address in the file that functions count from
    uintptr_t function_count, functions, frame_sizes, names, names_end;
    uint8_t instruction_size, flags_position;
} GoTable;

// Its offsets in the text and among the names.
typedef struct {
    uint32_t start, end, name;
    uintptr_t record;
} GoFunction;

// Not for signal handlers.
bool go_table_locate(const ElfFile *file, GoTable *table);

// These may run in a signal handler. `start` is where the view has the table.
bool go_table_function(const GoTable *table, View *view, uintptr_t start, size_t index,
                       GoFunction *function);
// Leaves `function_start` alone if no Go function is at `pc`.
RuleKind go_table_rule(const GoTable *table, View *view, uintptr_t bias, uintptr_t pc,
                       uintptr_t *function_start, Rule *rule);
