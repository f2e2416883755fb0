// Big-endian numbers, as class files have them. A failure sticks, so one check at the end covers
// all steps before it. Nothing in this folder may run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Someone else's bytes. Taking moves its start; what is taken past the end is zero or empty.
typedef struct {
    const uint8_t *at;
    size_t size;
    bool has_failed;
} Slice;

static inline Slice slice_of(const char *text) {
    return (Slice){(const uint8_t *)text, strlen(text), false};
}

static inline bool slice_equals(Slice one, Slice other) {
    return one.size == other.size && (!one.size || memcmp(one.at, other.at, one.size) == 0);
}

static inline bool slice_is(Slice slice, const char *text) {
    return slice_equals(slice, slice_of(text));
}

static inline bool slice_starts_with(Slice slice, const char *text) {
    return slice.size >= strlen(text) && slice_is((Slice){slice.at, strlen(text), false}, text);
}

static inline Slice take(Slice *from, size_t size) {
    if (size > from->size) from->has_failed = true;
    if (from->has_failed) size = from->size = 0;
    Slice part = {from->at, size, from->has_failed};
    if (size) from->at += size, from->size -= size;
    return part;
}

static inline uint32_t take_number(Slice *from, size_t size) {
    Slice part = take(from, size);
    uint32_t number = 0;
    for (size_t index = 0; index < part.size; index++) number = number << 8 | part.at[index];
    return number;
}

// What has been taken from `before` to leave `after`.
static inline Slice slice_between(Slice before, Slice after) {
    return (Slice){before.at, before.size - after.size, after.has_failed};
}

// Zero is empty. Its owner frees `bytes`.
typedef struct {
    uint8_t *bytes;
    size_t size, capacity;
    bool has_failed;
} Output;

static inline Slice output_slice(const Output *output) {
    return (Slice){output->bytes, output->size, output->has_failed};
}

static inline void put(Output *output, Slice slice) {
    enum { LARGEST = 64 << 20 };
    size_t size = output->size + slice.size;
    if (slice.has_failed || size > LARGEST) output->has_failed = true;
    if (output->has_failed || !slice.size) return;
    if (size > output->capacity) {
        uint8_t *bytes = realloc(output->bytes, 2 * size);
        output->has_failed = !bytes;
        if (!bytes) return;
        output->bytes = bytes;
        output->capacity = 2 * size;
    }
    memcpy(output->bytes + output->size, slice.at, slice.size);
    output->size = size;
}

// Overwrites a number that has been put. One that does not fit is a failure.
static inline void set_number(Output *output, size_t place, size_t size, uint64_t number) {
    if (size < sizeof number && number >> 8 * size) output->has_failed = true;
    for (; size && !output->has_failed; number >>= 8)
        output->bytes[place + --size] = (uint8_t)number;
}

// Returns its place.
static inline size_t put_number(Output *output, size_t size, uint64_t number) {
    static const uint8_t zeros[sizeof number];
    size_t place = output->size;
    put(output, (Slice){zeros, size, false});
    set_number(output, place, size, number);
    return place;
}

// Sets the four bytes at `place` to the length of all that follows them.
static inline void set_length(Output *output, size_t place) {
    set_number(output, place, 4, output->size - place - 4);
}
