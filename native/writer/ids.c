#include "sampler/platform.h"
#if HAS_SAMPLER

#include "writer/ids.h"

#include "sampler/pages.h"

static IdSlot *find_slot(IdSlot *slots, size_t capacity, Digest key) {
    size_t at = key.low & (capacity - 1);
    while (slots[at].id && !digests_equal(slots[at].key, key)) at = (at + 1) & (capacity - 1);
    return &slots[at];
}

static bool grow(Ids *ids) {
    size_t capacity = ids->capacity ? 2 * ids->capacity : 128;
    IdSlot *slots = pages_allocate(capacity * sizeof *slots);
    if (!slots) return false;
    for (size_t at = 0; at < ids->capacity; at++)
        if (ids->slots[at].id) *find_slot(slots, capacity, ids->slots[at].key) = ids->slots[at];
    pages_free(ids->slots, ids->capacity * sizeof *slots);
    ids->slots = slots;
    ids->capacity = capacity;
    return true;
}

bool ids_claim(Ids *ids, Digest key, uint32_t chunk, uint32_t *id) {
    *id = 0;
    if (4 * ids->count >= 3 * ids->capacity && !grow(ids)) {
        ids->failed = true;
        return false;
    }
    IdSlot *slot = find_slot(ids->slots, ids->capacity, key);
    if (!slot->id) {
        *slot = (IdSlot){key, ++ids->last_id, 0};
        ids->count++;
    }
    bool is_new = slot->chunk != chunk;
    slot->chunk = chunk;
    *id = slot->id;
    return is_new;
}

void ids_forget(Ids *ids) {
    pages_free(ids->slots, ids->capacity * sizeof *ids->slots);
    *ids = (Ids){.last_id = ids->last_id < MOST_IDS ? ids->last_id : 0};
}

#endif
