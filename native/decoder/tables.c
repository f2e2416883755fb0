#include "decoder/tables.h"

#include <stdlib.h>

uint64_t hash_key;

void *new_slots(size_t count, size_t size) {
    enum { SMALLEST_PAGE = 4096 };
    uint8_t *slots = calloc(count, size);
    for (size_t at = 0; slots && at < count * size; at += SMALLEST_PAGE)
        ((volatile uint8_t *)slots)[at] = 0;
    return slots;
}

bool idmap_reserve(IdMap *map, size_t count) {
    if (count >= INT32_MAX / 2) return false;
    if (2 * count < map->capacity) return true;
    IdMap larger = {.capacity = 64, .shift = 58, .count = map->count};
    for (; larger.capacity <= 2 * count; larger.shift--) larger.capacity *= 2;
    larger.slots = new_slots(larger.capacity, sizeof(IdSlot));
    if (!larger.slots) return false;
    for (size_t at = 0; at < map->capacity; at++)
        if (map->slots[at].inverted_value)
            *idmap_slot(&larger, map->slots[at].key) = map->slots[at];
    free(map->slots);
    *map = larger;
    return true;
}

bool idmap_put(IdMap *map, uint64_t key, uint32_t value) {
    if (!idmap_reserve(map, map->count + 1)) return false;
    IdSlot *slot = idmap_slot(map, key);
    map->count += !slot->inverted_value;
    *slot = (IdSlot){key, ~value};
    return true;
}

void idmap_free(IdMap *map) {
    free(map->slots);
    *map = (IdMap){0};
}

static uint64_t mix(uint64_t hash, const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    hash = hash_number(hash ^ word);
    return hash ^ hash >> 29;
}

static uint64_t hash_bytes(const uint8_t *bytes, size_t size) {
    uint8_t padded[8] = {0};
    if (size < sizeof padded) return mix(size, size ? memcpy(padded, bytes, size) : padded);
    uint64_t hash = size;
    for (size_t at = 0; at + 8 < size; at += 8) hash = mix(hash, bytes + at);
    return mix(hash, bytes + size - 8);
}

uint32_t intern(Interner *interner, const void *bytes, size_t size) {
    // Strings with the same hash take the keys that follow it.
    uint64_t key = hash_bytes(bytes, size);
    uint32_t number;
    for (; (number = idmap_get(&interner->by_hash, key)) != ABSENT; key++) {
        size_t known_size;
        const uint8_t *known = interned(interner, number, &known_size);
        if (known_size == size && memcmp(known, bytes, size) == 0) return number;
    }
    number = (uint32_t)ITEM_COUNT(size_t, interner->ends);
    bool stored = buffer_append(&interner->bytes, bytes, size) &&
                  PUSH(size_t, interner->ends, interner->bytes.size) &&
                  idmap_put(&interner->by_hash, key, number);
    return stored ? number : ABSENT;
}

const uint8_t *interned(const Interner *interner, uint32_t number, size_t *size) {
    const size_t *ends = ITEMS(size_t, interner->ends);
    size_t start = number ? ends[number - 1] : 0;
    *size = ends[number] - start;
    return interner->bytes.data + start;
}

void interner_free(Interner *interner) {
    idmap_free(&interner->by_hash);
    buffer_free(&interner->bytes);
    buffer_free(&interner->ends);
}
