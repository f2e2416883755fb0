// Growable bytes in JFR's encodings. Zero is empty. When memory runs out `failed` is set and stays
// set, and the content stops growing. Not for signal handlers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
} Bytes;

void bytes_free(Bytes *bytes);

void put_bytes(Bytes *bytes, const void *data, size_t size);
void put_varint(Bytes *bytes, uint64_t value);
void put_string(Bytes *bytes, const char *text); // which may be null

// Several numbers in a row.
#define PUT_VARINTS(bytes, ...)                                                                    \
    put_varints(bytes, (const uint64_t[]){__VA_ARGS__},                                            \
                sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))
void put_varints(Bytes *bytes, const uint64_t *values, size_t count);

// Returns the record's start, to be given to `end_record` after its body has been put.
size_t begin_record(Bytes *bytes, unsigned type);
void end_record(Bytes *bytes, size_t start);

// A size below 2^28 as a varint of exactly four bytes.
enum { WIDE_SIZE_LENGTH = 4 };
void store_wide_size(uint8_t *out, size_t size);
