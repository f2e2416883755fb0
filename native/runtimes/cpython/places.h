// Tells in which function and on which line frames are. May run in a signal handler.
//
// Answers are remembered. Freed code soon leaves its address to other code, so each frame's code is
// read every time, and what goes into the key is enough to tell the two apart.
#pragma once

#include "runtimes/cpython/objects.h"

// The text holds the module, the qualified name and the file.
typedef struct {
    TextId function;
    uint32_t line;
} Place;

typedef enum {
    PLACE_FOUND,
    PLACE_NOT_STARTED, // or never to be seen, as the interpreter's own frames
    PLACE_INVALID,
} PlaceStatus;

typedef struct {
    uintptr_t address, code, globals;
    intptr_t instruction; // an address, or in 3.10 an index
    int32_t bytecode_copy;
    bool is_generator;
    // The results.
    PlaceStatus status;
    Place place;
    uintptr_t opcode_address;
} Inquiry;

enum { BATCH_SIZE = MOST_PIECES / 2, LARGEST_CODE = 256 };

typedef struct {
    size_t count;
    Inquiry entries[BATCH_SIZE];
    uint64_t fingerprints[BATCH_SIZE];
    const uint8_t *codes[BATCH_SIZE], *names[2 * BATCH_SIZE]; // copies
    uint8_t room_for_codes[BATCH_SIZE * LARGEST_CODE];
} Inquiries;

void find_places(Reader *reader, Inquiries *batch);
