// Drops a file's oldest chunks in place, so that it is valid at every instant.
//
// A new file and a rename would need twice the room, and a right to the folder that a server has
// lost once it changes user or root. Instead, a dropped chunk becomes a gap: a filler whose pad
// covers it. The next chunk is copied into that pad, followed by the head of a gap that covers the
// original, and one write of its first page makes both appear. So the gap travels to the end of the
// file, which is then cut off. A gap that is too small for the next chunk waits until it has grown.
//
// Functions return zero or an errno. Not for signal handlers.
#pragma once

#include "writer/chunk_file.h"

typedef struct {
    uint64_t start, size;
    uint64_t start_ticks, end_ticks;
    bool is_gap;
} ChunkSpan;

// Steps to the next chunk; `span` starts as zero. False at the end.
bool next_chunk(int fd, ChunkSpan *span);

// Drops the chunks that end before `cutoff_ticks`, and moves others until the `allowance` of bytes
// is used up. If the file is being written, give `open`: its last chunk stays, and is kept track
// of.
int compact(int fd, uint64_t cutoff_ticks, int64_t *allowance, ChunkFile *open);

// All but the gaps.
int copy_chunks(int from, int to);
