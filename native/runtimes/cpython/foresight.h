// A system call costs as much as copying dozens of pieces, and a thread comes back to the same few
// stacks. So a walk first copies, in one call, the pieces that the thread's last walks wanted.
// Only addresses are kept from walk to walk: a wrong guess costs time and nothing else.
// May run in a signal handler.
#pragma once

#include <sys/types.h>

#include "unwind/scatter.h"

enum { MOST_FORESEEN = 256, MOST_FORESEEN_BYTES = 32 << 10, FORESEEN_THREADS = 8 };

// The pieces of one thread, in the order in which they were first wanted.
typedef struct {
    pid_t tid;
    size_t count, size;
    uint8_t idle_walks[MOST_FORESEEN];
    struct iovec pieces[MOST_FORESEEN];
} Habits;

// It starts as zero, and serves one walk at a time.
typedef struct {
    Habits *habits;
    size_t copied, latest, vain_searches; // in pieces
    uint16_t offsets[MOST_FORESEEN];
    uint8_t bytes[MOST_FORESEEN_BYTES];
    Habits by_thread[FORESEEN_THREADS];
} Foresight;

void foresight_begin(Foresight *foresight, const Memory *memory, pid_t tid);

// The copy, or null if the piece was not foreseen. Then the next walk foresees it, if it has room.
const uint8_t *foresight_take(Foresight *foresight, uintptr_t address, size_t size);

// Tells where a copy of each piece is: those that were not foreseen are read into `room`, which
// could hold them all. One that is unreadable comes out as zeros. Overwrites `pieces`.
void foresight_gather(Foresight *foresight, const Memory *memory, struct iovec *pieces,
                      size_t count, uint8_t *room, const uint8_t **copies);
