#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/texts.h"

// An id counts these from the first text ever added. A text begins with its size.
enum { UNIT = 8, UNITS = TEXTS_CAPACITY / UNIT };

static size_t place_of(TextId id) {
    return (size_t)(id % UNITS) * UNIT;
}

bool texts_is_fresh(const Texts *texts, TextId id) {
    return id && texts->last - id < UNITS / 2;
}

TextId texts_add(Texts *texts, Memo *memo, const char *text, size_t size) {
    uint64_t key = memo_key(MEMO_TEXT, digest_bytes((Digest){0}, text, size).high, 0);
    TextId id = (TextId)memo_get(memo, key);
    if (texts_is_fresh(texts, id)) return id;
    id = atomic_fetch_add(&texts->last, (TextId)((sizeof size + size + UNIT - 1) / UNIT)) + 1;
    memcpy(texts->bytes + place_of(id), &size, sizeof size);
    memcpy(texts->bytes + place_of(id) + sizeof size, text, size);
    memo_put(memo, key, id);
    return id;
}

bool texts_get(const Texts *texts, TextId id, char out[TEXT_SIZE]) {
    size_t size;
    memcpy(&size, texts->bytes + place_of(id), sizeof size);
    memcpy(out, texts->bytes + place_of(id) + sizeof size, size < TEXT_SIZE ? size : TEXT_SIZE);
    atomic_thread_fence(memory_order_acquire);
    return id && texts->last - id < UNITS;
}

#endif
