#include "sampler/platform.h"
#if HAS_SAMPLER

#include "writer/compaction.h"

#include <errno.h>

#include "sampler/kernel.h"

static uint64_t load_big_endian(const uint8_t *bytes) {
    uint64_t value = 0;
    for (int index = 0; index < 8; index++) value = value << 8 | bytes[index];
    return value;
}

bool next_chunk(int fd, ChunkSpan *span) {
    uint8_t header[HEADER_LENGTH];
    uint64_t start = span->start + span->size;
    if (pread(fd, header, sizeof header, (off_t)start) != sizeof header) return false;
    uint64_t size = load_big_endian(header + HEADER_SIZE);
    uint64_t ticks = load_big_endian(header + HEADER_START_TICKS);
    if (header[0] != 'F' || !size || size % FILLER_SIZE || size > UINT32_MAX) return false;
    *span = (ChunkSpan){start, size, ticks, ticks + load_big_endian(header + HEADER_DURATION_NS),
                        load_big_endian(header + HEADER_METADATA_OFFSET) == HEADER_LENGTH};
    return true;
}

static int copy_bytes(int from, uint64_t source, int to, uint64_t target, uint64_t size) {
    _Alignas(FILLER_SIZE) uint8_t block[8 * FILLER_SIZE];
    for (uint64_t done = 0; done < size;) {
        size_t wanted = size - done < sizeof block ? (size_t)(size - done) : sizeof block;
        ssize_t length = pread(from, block, wanted, (off_t)(source + done));
        if (length != (ssize_t)wanted) return length < 0 ? errno : EIO;
        int error = write_at(to, target + done, block, wanted);
        if (error) return error;
        done += wanted;
    }
    return 0;
}

typedef struct {
    int fd;
    ChunkFile gap; // its size is zero while there is none
    bool is_gap_written;
    int64_t *allowance;
} Compaction;

static int write_gap(Compaction *compaction) {
    if (!compaction->gap.size || compaction->is_gap_written) return 0;
    compaction->is_gap_written = true;
    return chunk_file_write_gap(&compaction->gap, compaction->fd);
}

static int leave_gap(Compaction *compaction) {
    int error = write_gap(compaction);
    compaction->gap.size = 0;
    return error;
}

static int widen_gap(Compaction *compaction, const ChunkSpan *span) {
    ChunkFile *gap = &compaction->gap;
    int error = gap->size + span->size > LARGEST_PAD ? leave_gap(compaction) : 0;
    compaction->is_gap_written = !gap->size && span->is_gap;
    if (!gap->size) gap->start = span->start;
    gap->size += span->size;
    // No two chunks may have the same start, and the next one starts as this one ends.
    gap->start_ticks = span->end_ticks - 1;
    return error;
}

static int move_into_gap(Compaction *compaction, const ChunkSpan *span, ChunkFile *open) {
    int fd = compaction->fd, error = write_gap(compaction);
    ChunkFile *gap = &compaction->gap;
    uint64_t place = gap->start;
    *compaction->allowance -= (int64_t)span->size;
    gap->start += span->size;
    gap->start_ticks = span->start_ticks + 1;
    if (!error)
        error = copy_bytes(fd, span->start + FILLER_SIZE, fd, place + FILLER_SIZE,
                           span->size - FILLER_SIZE);
    if (!error) error = chunk_file_write_gap(gap, fd);
    if (!error) error = copy_bytes(fd, span->start, fd, place, FILLER_SIZE);
    if (!error && open && open->start == span->start) open->start = place;
    return error;
}

// A file cannot be empty, so one with nothing else keeps a page of the gap.
static int cut_off_gap(Compaction *compaction) {
    ChunkFile rest = compaction->gap, page = rest;
    int error = 0;
    if (!rest.start) {
        page.size = rest.start = FILLER_SIZE;
        rest.size -= FILLER_SIZE;
        rest.start_ticks++;
        error = write_gap(compaction);
        if (!error && rest.size) error = chunk_file_write_gap(&rest, compaction->fd);
        if (!error && rest.size) error = chunk_file_write_gap(&page, compaction->fd);
    }
    return error || ftruncate(compaction->fd, (off_t)rest.start) == 0 ? error : errno;
}

int compact(int fd, uint64_t cutoff_ticks, int64_t *allowance, ChunkFile *open) {
    Compaction compaction = {.fd = fd, .allowance = allowance};
    compaction.gap.epoch_offset_ns =
        open ? open->epoch_offset_ns : clock_ns(CLOCK_REALTIME) - now_ns();
    int error = 0;
    for (ChunkSpan span = {0}; !error && next_chunk(fd, &span);) {
        bool is_open = open && open->start == span.start;
        if (!is_open && (span.is_gap || span.end_ticks < cutoff_ticks))
            error = widen_gap(&compaction, &span);
        else if (span.size<compaction.gap.size && * allowance> 0)
            error = move_into_gap(&compaction, &span, open);
        else
            error = leave_gap(&compaction);
    }
    return error || !compaction.gap.size ? error : cut_off_gap(&compaction);
}

int copy_chunks(int from, int to) {
    int error = 0;
    uint64_t size = 0;
    for (ChunkSpan span = {0}; !error && next_chunk(from, &span);) {
        if (span.is_gap) continue;
        error = copy_bytes(from, span.start, to, size, span.size);
        size += span.size;
    }
    return error;
}

#endif
