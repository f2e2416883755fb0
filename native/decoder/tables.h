// Hash tables. Zero is an empty table. The hash is keyed at start-up, so a recording cannot be
// built to collide; nothing iterates in hash order, so results do not depend on the key.
#pragma once

#include "decoder/buffer.h"

#define ABSENT UINT32_MAX

extern uint64_t hash_key;

// Its top bits spread runs of numbers evenly, and pool keys are such runs.
static inline uint64_t hash_number(uint64_t number) {
    return (number ^ hash_key) * 0x9e3779b97f4a7c15U;
}

// Like calloc. A table is read before it is written, which would fault each new page twice.
void *new_slots(size_t count, size_t size);

typedef struct {
    uint64_t key;
    uint32_t inverted_value; // so that zeroed memory reads as ABSENT
} IdSlot;

// From 64-bit keys to 32-bit values.
typedef struct {
    IdSlot *slots;
    size_t capacity; // a power of two
    int shift;       // from a hash to a slot
    size_t count;
} IdMap;

static inline IdSlot *idmap_slot(const IdMap *map, uint64_t key) {
    size_t at = (size_t)(hash_number(key) >> map->shift);
    for (;; at++) {
        IdSlot *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->key == key || !slot->inverted_value) return slot;
    }
}

static inline void idmap_prefetch(const IdMap *map, uint64_t key) {
    if (map->slots) PREFETCH(&map->slots[hash_number(key) >> map->shift]);
}

static inline uint32_t idmap_get(const IdMap *map, uint64_t key) {
    return map->slots ? ~idmap_slot(map, key)->inverted_value : ABSENT;
}

// These return false when memory runs out.
bool idmap_reserve(IdMap *map, size_t count);
bool idmap_put(IdMap *map, uint64_t key, uint32_t value);

void idmap_free(IdMap *map);

// Numbers byte strings from 0, in the order that they first appear.
typedef struct {
    IdMap by_hash;
    Buffer bytes;
    Buffer ends; // of size_t
} Interner;

// The string's number, or ABSENT when memory runs out.
uint32_t intern(Interner *interner, const void *bytes, size_t size);
const uint8_t *interned(const Interner *interner, uint32_t number, size_t *size);
void interner_free(Interner *interner);
