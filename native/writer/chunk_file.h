// Appends to a JFR file so that it is valid at every instant, however the process dies.
//
// Other readers refuse a file unless its chunks are marked finished and their sizes add up to its
// length. A kill can cut a write short, but only at a page boundary. So the file grows by fillers,
// which are empty chunks of one page, and the open chunk ends in a pad, a record that readers
// skip. New records are written inside the pad, and appear when one small write shrinks it.
//
// Functions return zero or an errno; after an error the file is as valid as before.
// Not for signal handlers.
#pragma once

#include "writer/bytes.h"
#include "writer/types.h"

enum { LARGEST_PAD = (1 << 28) - 1 };

// Ticks are nanoseconds of CLOCK_MONOTONIC. Set `epoch_offset_ns`; the rest starts as zero.
typedef struct {
    uint64_t epoch_offset_ns; // time since 1970, minus ticks
    uint64_t start;           // of the open chunk in the file
    uint64_t size;            // of the open chunk; the offsets below are inside it
    uint64_t pad, metadata, checkpoint;
    uint64_t start_ticks;
    Bytes staged;
} ChunkFile;

typedef struct {
    const Bytes *events, *pools;
    size_t pool_count;
    uint64_t ticks;
    // Every other batch leaves room for a short last one, which can thus report a full disk.
    bool is_last;
} Batch;

// No two chunks may have the same start.
int chunk_file_begin_chunk(ChunkFile *file, int fd, uint64_t start_ticks);
int chunk_file_commit(ChunkFile *file, int fd, const Batch *batch);
// The most by which a commit can grow the file beyond its events and pools.
size_t chunk_file_overhead(void);

// Makes `gap->size` bytes from `gap->start` one empty chunk, by a write of one page.
int chunk_file_write_gap(const ChunkFile *gap, int fd);

int write_at(int fd, uint64_t offset, const uint8_t *data, size_t size);
