// Gives each constant one id for the whole file, and tells when a chunk needs its definition.
// Not for signal handlers.
#pragma once

#include "sampler/digest.h"

typedef struct {
    Digest key;
    uint32_t id;    // from 1; zero marks a free slot
    uint32_t chunk; // the last one that defined it
} IdSlot;

// Zero is an empty table.
typedef struct {
    IdSlot *slots;
    size_t capacity, count;
    uint32_t last_id;
    bool failed; // memory ran out
} Ids;

// True if `chunk`, numbered from 1, asks for `key` for the first time.
bool ids_claim(Ids *ids, Digest key, uint32_t chunk, uint32_t *id);

// Far below 2^31, which some readers cannot pass, and far above what neighbouring chunks use: the
// JDK takes an id to mean in one chunk what it meant in the one before.
enum { MOST_IDS = 1 << 28 };

// Between chunks: frees the memory. No id is given again until MOST_IDS have been.
void ids_forget(Ids *ids);
