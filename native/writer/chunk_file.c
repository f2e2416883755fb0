#include "sampler/platform.h"
#if HAS_SAMPLER

#include "writer/chunk_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const uint8_t filler_start[] = {FILLER_START_BYTES};
static const uint8_t metadata_record[] = {METADATA_RECORD_BYTES};

// A pad is a checkpoint outside the chain: size, type, and five zeros. It starts at a multiple of
// four, so that its size never straddles two pages.
enum { PAD_HEAD_LENGTH = 10, PAD_ALIGNMENT = 4 };
enum { ROOM_FOR_LAST_BATCH = 400 };

static void store_pad_head(uint8_t *out, size_t size) {
    memset(out, 0, PAD_HEAD_LENGTH);
    store_wide_size(out, size);
    out[WIDE_SIZE_LENGTH] = TYPE_CHECKPOINT;
}

static void store_big_endian(uint8_t *out, uint64_t value) {
    for (int index = 7; index >= 0; index--, value >>= 8) out[index] = (uint8_t)value;
}

static void store_start(const ChunkFile *file, uint8_t *header, uint64_t ticks) {
    store_big_endian(header + HEADER_START_NS, file->epoch_offset_ns + ticks);
    store_big_endian(header + HEADER_START_TICKS, ticks);
}

int write_at(int fd, uint64_t offset, const uint8_t *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(fd, data + done, size - done, (off_t)(offset + done));
        if (written <= 0) return written ? errno : EIO;
        done += (size_t)written;
    }
    return 0;
}

static int write_filler(const ChunkFile *file, int fd, uint64_t start, uint64_t size,
                        uint64_t ticks) {
    // Aligned, so that the kernel copies all of it or none.
    _Alignas(FILLER_SIZE) uint8_t filler[FILLER_SIZE] = {FILLER_START_BYTES};
    store_big_endian(filler + HEADER_SIZE, size);
    store_start(file, filler, ticks);
    store_pad_head(filler + sizeof filler_start, size - sizeof filler_start);
    return write_at(fd, start, filler, sizeof filler);
}

int chunk_file_write_gap(const ChunkFile *gap, int fd) {
    return write_filler(gap, fd, gap->start, gap->size, gap->start_ticks);
}

static int append_fillers(const ChunkFile *file, int fd, size_t count, uint64_t ticks) {
    uint64_t end = file->start + file->size;
    int error = 0;
    for (size_t index = 0; index < count && !error; index++)
        error = write_filler(file, fd, end + index * FILLER_SIZE, FILLER_SIZE, ticks + index);
    // A limit on the file's size can cut a page short.
    return error && ftruncate(fd, (off_t)end) != 0 ? errno : error;
}

int chunk_file_begin_chunk(ChunkFile *file, int fd, uint64_t start_ticks) {
    int error = append_fillers(file, fd, 1, start_ticks);
    if (error) return error;
    file->start += file->size;
    file->size = FILLER_SIZE;
    file->pad = sizeof filler_start;
    file->metadata = file->checkpoint = 0;
    file->start_ticks = start_ticks;
    return 0;
}

static int resize_pad(const ChunkFile *file, int fd, uint64_t end) {
    uint8_t size[WIDE_SIZE_LENGTH];
    store_wide_size(size, end - file->pad);
    return write_at(fd, file->start + file->pad, size, sizeof size);
}

// The pad takes the fillers in before the chunk does, or their headers would pass for records.
static int grow_to(ChunkFile *file, int fd, uint64_t size, uint64_t ticks) {
    if (size - file->pad > LARGEST_PAD) return EFBIG;
    uint8_t field[8];
    store_big_endian(field, size);
    int error = append_fillers(file, fd, (size - file->size) / FILLER_SIZE, ticks);
    if (!error) error = resize_pad(file, fd, size);
    if (!error) error = write_at(fd, file->start + HEADER_SIZE, field, sizeof field);
    if (!error) file->size = size;
    return error;
}

static uint64_t round_up(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit * unit;
}

// Returns where the checkpoint starts among the staged bytes. Its delta takes nine bytes whatever
// its value, and is stored once the checkpoint's place is known.
static size_t stage(ChunkFile *file, const Batch *batch, size_t *delta_at) {
    Bytes *staged = &file->staged;
    staged->size = 0;
    if (!file->metadata) put_bytes(staged, metadata_record, sizeof metadata_record);
    put_bytes(staged, batch->events->data, batch->events->size);
    size_t checkpoint = begin_record(staged, TYPE_CHECKPOINT);
    PUT_VARINTS(staged, batch->ticks, 0);
    size_t before_delta = staged->size;
    PUT_VARINTS(staged, file->checkpoint ? UINT64_MAX : 0, 0, batch->pool_count);
    put_bytes(staged, batch->pools->data, batch->pools->size);
    size_t from_end = staged->size - before_delta;
    end_record(staged, checkpoint);
    *delta_at = staged->size - from_end;
    put_bytes(staged, (uint8_t[PAD_HEAD_LENGTH]){0}, PAD_HEAD_LENGTH);
    return checkpoint;
}

static int rewrite_header(const ChunkFile *file, int fd, uint64_t metadata, uint64_t checkpoint,
                          uint64_t ticks) {
    uint8_t header[HEADER_LENGTH];
    memcpy(header, filler_start, sizeof header);
    store_start(file, header, file->start_ticks);
    store_big_endian(header + HEADER_SIZE, file->size);
    store_big_endian(header + HEADER_METADATA_OFFSET, metadata);
    store_big_endian(header + HEADER_CHECKPOINT_OFFSET, checkpoint);
    store_big_endian(header + HEADER_DURATION_NS, ticks - file->start_ticks);
    return write_at(fd, file->start, header, sizeof header);
}

size_t chunk_file_overhead(void) {
    return sizeof metadata_record + 2 * (size_t)FILLER_SIZE;
}

int chunk_file_commit(ChunkFile *file, int fd, const Batch *batch) {
    Bytes *staged = &file->staged;
    size_t delta_at, checkpoint = stage(file, batch, &delta_at);
    if (staged->failed || batch->events->failed || batch->pools->failed) return ENOMEM;

    size_t size = staged->size, records_size = size - PAD_HEAD_LENGTH;
    uint64_t next_pad = round_up(file->pad + size, PAD_ALIGNMENT), first = next_pad - records_size;
    uint64_t needed = next_pad + PAD_HEAD_LENGTH + (batch->is_last ? 0 : ROOM_FOR_LAST_BATCH);
    int error = 0;
    if (needed > file->size) error = grow_to(file, fd, round_up(needed, FILLER_SIZE), batch->ticks);
    if (error) return error;

    checkpoint += first;
    staged->size = delta_at;
    put_varint(staged, file->checkpoint ? file->checkpoint - checkpoint : 0);
    store_pad_head(staged->data + records_size, file->size - next_pad);
    uint64_t metadata = file->metadata ? file->metadata : first;
    error = write_at(fd, file->start + first, staged->data, size);
    if (!error) error = rewrite_header(file, fd, metadata, checkpoint, batch->ticks);
    if (!error) error = resize_pad(file, fd, first);
    if (error) return error;
    file->pad = next_pad;
    file->metadata = metadata;
    file->checkpoint = checkpoint;
    return 0;
}

#endif
