// Finds the unwind instructions for an address in a loaded `.eh_frame`.
// May run in a signal handler.
#pragma once

#include "unwind/stream.h"

// A frame description entry, with what its common entry adds.
typedef struct {
    uintptr_t function_start;
    Stream common_instructions, instructions;
    uint64_t code_alignment, data_alignment, return_register;
    uint8_t pointer_encoding;
    bool is_signal_frame;
} Fde;

// `header` is the address of `.eh_frame_hdr`. False if no readable entry covers `pc`.
bool eh_frame_find(View *view, uintptr_t header, uintptr_t pc, Fde *fde);

uintptr_t eh_frame_pointer(Stream *stream, uint8_t encoding);
