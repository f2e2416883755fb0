#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/foresight.h"

// By then, copying a piece in vain has cost about what a miss would.
enum { MOST_IDLE_WALKS = 12 };
// Less than a block, so what lies between two readable pieces is readable too.
enum { WIDEST_GAP = 384 };

static void forget_idle_pieces(Habits *habits) {
    size_t kept = 0;
    habits->size = 0;
    for (size_t index = 0; index < habits->count; index++) {
        if (habits->idle_walks[index] >= MOST_IDLE_WALKS) continue;
        habits->idle_walks[kept] = habits->idle_walks[index] + 1;
        habits->pieces[kept++] = habits->pieces[index];
        habits->size += habits->pieces[index].iov_len;
    }
    habits->count = kept;
}

void foresight_begin(Foresight *foresight, const Memory *memory, pid_t tid) {
    Habits *habits = foresight->habits = &foresight->by_thread[(size_t)tid % FORESEEN_THREADS];
    if (habits->tid != tid) habits->count = 0;
    habits->tid = tid;
    forget_idle_pieces(habits);
    size_t size = scatter_at_once(memory, habits->pieces, habits->count, foresight->bytes);
    size_t count = 0, offset = 0;
    for (; count < habits->count && offset + habits->pieces[count].iov_len <= size; count++) {
        foresight->offsets[count] = (uint16_t)offset;
        offset += habits->pieces[count].iov_len;
    }
    // If one was unreadable, those after it are noted again as they are missed.
    habits->count = foresight->copied = count;
    habits->size = offset;
    foresight->latest = foresight->vain_searches = 0;
}

// It joins the last one that was missed if that is near, as frames on the interpreter's stack are.
static void note_miss(Foresight *foresight, Range range) {
    Habits *habits = foresight->habits;
    size_t index = habits->count, others = habits->size;
    if (index > foresight->copied) {
        const struct iovec *last = &habits->pieces[index - 1];
        uintptr_t start = (uintptr_t)last->iov_base, end = start + last->iov_len;
        if (start > range.start) start = range.start;
        if (end < range.end) end = range.end;
        if (end - start <= last->iov_len + (range.end - range.start) + WIDEST_GAP) {
            range = (Range){start, end};
            others -= last->iov_len;
            index--;
        }
    }
    size_t size = range.end - range.start;
    if (index == MOST_FORESEEN || others + size > MOST_FORESEEN_BYTES) return;
    habits->pieces[index] = (struct iovec){(void *)range.start, size};
    habits->idle_walks[index] = 0;
    habits->count = index + 1;
    habits->size = others + size;
}

const uint8_t *foresight_take(Foresight *foresight, uintptr_t address, size_t size) {
    // Most of a very deep stack has no room here.
    if (foresight->vain_searches == MOST_FORESEEN) return NULL;
    Habits *habits = foresight->habits;
    // Most are wanted in the same order as before.
    for (size_t tried = 0, index = foresight->latest; tried < foresight->copied; tried++, index++) {
        if (index == foresight->copied) index = 0;
        const struct iovec *piece = &habits->pieces[index];
        uintptr_t offset = address - (uintptr_t)piece->iov_base;
        if (offset >= piece->iov_len || size > piece->iov_len - offset) continue;
        foresight->latest = index;
        habits->idle_walks[index] = 0;
        return foresight->bytes + foresight->offsets[index] + offset;
    }
    foresight->vain_searches++;
    if (address >= BLOCK_SIZE && address + size > address)
        note_miss(foresight, (Range){address, address + size});
    return NULL;
}

void foresight_gather(Foresight *foresight, const Memory *memory, struct iovec *pieces,
                      size_t count, uint8_t *room, const uint8_t **copies) {
    size_t missed = 0, offset = 0;
    for (size_t index = 0; index < count; index++) {
        struct iovec piece = pieces[index];
        copies[index] = foresight_take(foresight, (uintptr_t)piece.iov_base, piece.iov_len);
        if (copies[index]) continue;
        copies[index] = room + offset;
        offset += piece.iov_len;
        pieces[missed++] = piece;
    }
    scatter_read(memory, pieces, missed, room);
}

#endif
