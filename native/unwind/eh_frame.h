// Finds the unwind instructions for an address in a loaded `.eh_frame`, or in a copy of
// `.debug_frame`, which differs only in details.
// May run in a signal handler.
#pragma once

#include "unwind/stream.h"

// A frame description entry, with what its common entry adds.
typedef struct {
    uintptr_t function_start, function_size;
    uintptr_t bias; // to add to the addresses in it
    Stream common_instructions, instructions;
    uint64_t code_alignment, data_alignment, return_register;
    uint8_t pointer_encoding;
    bool is_signal_frame;
} Fde;

static inline bool fde_covers(const Fde *fde, uintptr_t pc) {
    return pc >= fde->function_start && pc - fde->function_start < fde->function_size;
}

typedef struct {
    View *view; // null for a copy of `.debug_frame`
    Range range;
    uintptr_t bias;
} FrameSection;

// False if the entry at `address` is corrupt, or is a common one.
bool eh_frame_read(const FrameSection *section, uintptr_t address, Fde *fde);
// The address of the entry after the one at `address`; zero if there is none at `address`.
uintptr_t eh_frame_next(const FrameSection *section, uintptr_t address);

// `header` is the address of `.eh_frame_hdr`. False if no readable entry covers `pc`.
bool eh_frame_find(View *view, uintptr_t header, uintptr_t pc, Fde *fde);
// How many entries it lists; zero if it is absent or cannot be searched.
uint64_t eh_frame_count(View *view, uintptr_t header);

uintptr_t eh_frame_pointer(Stream *stream, uint8_t encoding);
