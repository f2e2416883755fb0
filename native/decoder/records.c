// Walks a chunk once to count its events and to find what of it is intact.
//
// The header and the checkpoint chain give landmarks: offsets where a record is known to begin.
// A record whose size is impossible, or runs over a landmark, opens a gap up to the next landmark.
#include "decoder/records.h"

#include "decoder/tables.h"

typedef struct {
    const uint8_t *data;
    size_t size;
    Buffer landmarks; // of int64_t, like the columns below
    IdMap row_of_type;
    uint64_t last_type_id; // events come in runs of one type
    uint32_t last_row;
} Scan;

enum { TYPE_IDS, COUNTS, CHAIN, CHECKPOINTS, METADATA, SPANS, SCAN_COLUMNS };

static bool follow_chain(const Scan *scan, uint64_t offset, Buffer *chain) {
    if (!offset) return true;
    IdMap seen = {0};
    uint64_t delta = 1;
    while (delta && offset >= CHUNK_HEADER_SIZE && idmap_get(&seen, offset) == ABSENT) {
        Record record = record_at(scan->data, scan->size, offset);
        uint64_t next = read_checkpoint_head(&record.body);
        if (record.body.failed || record.type_id != RECORD_CHECKPOINT) break;
        chain->failed |= !idmap_put(&seen, offset, 0);
        if (!PUSH(int64_t, *chain, (int64_t)offset) || chain->failed) break;
        delta = next;
        offset += delta;
    }
    idmap_free(&seen);
    return delta == 0;
}

static int compare_offsets(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static bool set_landmarks(Scan *scan, const Buffer *chain, uint64_t metadata_offset) {
    Record metadata = record_at(scan->data, scan->size, metadata_offset);
    if (!metadata.body.failed && metadata.type_id == RECORD_METADATA)
        PUSH(int64_t, scan->landmarks, (int64_t)metadata_offset);
    buffer_append(&scan->landmarks, chain->data, chain->size);
    PUSH(int64_t, scan->landmarks, (int64_t)scan->size);
    if (scan->landmarks.failed) return false;
    qsort(scan->landmarks.data, ITEM_COUNT(int64_t, scan->landmarks), sizeof(int64_t),
          compare_offsets);
    return true;
}

// A pad is an empty checkpoint that hides what a live writer has not yet published. Caught in the
// middle of a flush, it may cover landmarks or run past the chunk. Gives its size, or 0.
static uint64_t pad_size(const Scan *scan, size_t offset) {
    Cursor cursor = cursor_at(scan->data, scan->size, offset);
    uint64_t size = cursor_varint(&cursor);
    bool is_pad = cursor_varint(&cursor) == RECORD_CHECKPOINT && !cursor_big_endian(&cursor, 5);
    if (!is_pad || cursor.failed || size < (size_t)(cursor.at - scan->data) - offset) return 0;
    return size < scan->size - offset ? size : scan->size - offset;
}

static bool count_event(Scan *scan, uint64_t type_id, Buffer *columns) {
    uint32_t row =
        type_id == scan->last_type_id ? scan->last_row : idmap_get(&scan->row_of_type, type_id);
    if (row < ITEM_COUNT(int64_t, columns[COUNTS])) {
        scan->last_type_id = type_id;
        scan->last_row = row;
        ITEMS(int64_t, columns[COUNTS])[row]++;
        return true;
    }
    return idmap_put(&scan->row_of_type, type_id, (uint32_t)scan->row_of_type.count) &&
           PUSH(int64_t, columns[TYPE_IDS], (int64_t)type_id) && PUSH(int64_t, columns[COUNTS], 1);
}

static void add_span(Buffer *spans, size_t start, size_t end) {
    PUSH(int64_t, *spans, (int64_t)start);
    PUSH(int64_t, *spans, (int64_t)end);
}

static bool walk(Scan *scan, Buffer *columns) {
    const int64_t *landmark = ITEMS(int64_t, scan->landmarks);
    size_t offset = CHUNK_HEADER_SIZE, span_start = offset;
    while (offset < scan->size) {
        while ((size_t)*landmark <= offset) landmark++;
        Record record = record_at(scan->data, (size_t)*landmark, offset);
        if (record.body.failed) {
            uint64_t pad = pad_size(scan, offset);
            if (!pad) {
                add_span(&columns[SPANS], span_start, offset);
                span_start = (size_t)*landmark;
            }
            offset = pad ? offset + (size_t)pad : span_start;
            continue;
        }
        if (record.type_id > RECORD_CHECKPOINT) {
            if (!count_event(scan, record.type_id, columns)) return false;
        } else {
            PUSH(int64_t, columns[record.type_id ? CHECKPOINTS : METADATA], (int64_t)offset);
        }
        offset += (size_t)record.size;
    }
    add_span(&columns[SPANS], span_start, offset);
    return true;
}

PyObject *scan_records(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer view;
    unsigned long long checkpoint_offset, metadata_offset;
    if (!PyArg_ParseTuple(args, "y*KK", &view, &checkpoint_offset, &metadata_offset)) return NULL;
    Scan scan = {.data = view.buf, .size = (size_t)view.len};
    Buffer columns[SCAN_COLUMNS] = {{0}};
    bool chain_is_whole = follow_chain(&scan, checkpoint_offset, &columns[CHAIN]);
    if (!set_landmarks(&scan, &columns[CHAIN], metadata_offset) || !walk(&scan, columns))
        PyErr_NoMemory();
    buffer_free(&scan.landmarks);
    idmap_free(&scan.row_of_type);
    PyBuffer_Release(&view);
    PyObject *found = take_columns(columns, SCAN_COLUMNS);
    return found ? Py_BuildValue("NN", PyBool_FromLong(chain_is_whole), found) : NULL;
}
