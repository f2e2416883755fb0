// The framing of a chunk's records, which needs no metadata.
#pragma once

#include "decoder/binding.h"
#include "decoder/cursor.h"

enum { CHUNK_HEADER_SIZE = 68, RECORD_METADATA = 0, RECORD_CHECKPOINT = 1 };
enum { READ_AHEAD_BYTES = 1024 };

typedef struct {
    uint64_t size;
    uint64_t type_id;
    Cursor body; // failed, if the size is impossible
} Record;

static inline Record record_at(const uint8_t *data, size_t end, uint64_t offset) {
    if (data && offset < end && end - offset > READ_AHEAD_BYTES) {
        const uint8_t *start = data + offset, *at = start;
        // Records are read in order, but a CPU does not look ahead into the next page by itself.
        PREFETCH(start + READ_AHEAD_BYTES);
        uint64_t size = unchecked_varint(&at), type_id = unchecked_varint(&at);
        if (size <= READ_AHEAD_BYTES && start + size >= at)
            return (Record){size, type_id, {at, start + size, false}};
    }
    Record record = {.body = cursor_at(data, end, offset)};
    record.size = cursor_varint(&record.body);
    record.type_id = cursor_varint(&record.body);
    if (record.body.failed || record.size > end - offset ||
        record.size < (size_t)(record.body.at - data) - offset)
        cursor_fail(&record.body);
    else
        record.body.end = data + offset + record.size;
    return record;
}

// Reads up to a checkpoint's pool count, and gives the distance to the previous checkpoint.
static inline uint64_t read_checkpoint_head(Cursor *body) {
    cursor_skip_varints(body, 2); // ticks and duration
    uint64_t delta = cursor_varint(body);
    cursor_byte(body); // mask
    return delta;
}

// Begins a checkpoint that is the only one in its chunk.
static inline void write_checkpoint_head(Buffer *content, uint64_t ticks, uint64_t pools) {
    const uint64_t head[] = {RECORD_CHECKPOINT, ticks,      /*duration*/ 0,
                             /*delta*/ 0,       /*mask*/ 0, pools};
    for (size_t at = 0; at < sizeof head / sizeof *head; at++) buffer_varint(content, head[at]);
}

PyObject *scan_records(PyObject *module, PyObject *args);
