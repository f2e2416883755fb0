// The one cursor over DWARF data. After a read past the end or of unreadable memory, `failed`
// stays set and every value is zero. May run in a signal handler.
#pragma once

#include "unwind/memory.h"

typedef struct {
    View *view; // or null for a buffer of our own, which must hold all from `at` to `end`
    uintptr_t at, end;
    bool failed;
} Stream;

static inline bool stream_has_more(const Stream *stream) {
    return !stream->failed && stream->at < stream->end;
}

static inline void stream_skip(Stream *stream, uint64_t size) {
    if (stream->at > stream->end || size > stream->end - stream->at) stream->failed = true;
    if (!stream->failed) stream->at += size;
}

// A little-endian number of one to eight bytes.
static inline uint64_t stream_unsigned(Stream *stream, size_t size) {
    uint64_t value = 0;
    uintptr_t at = stream->at;
    stream_skip(stream, size);
    if (stream->failed) return 0;
    if (stream->view)
        stream->failed = !view_read(stream->view, at, &value, size);
    else
        copy_unchecked(&value, (const void *)at, size);
    return stream->failed ? 0 : value;
}

static inline int64_t sign_extend(uint64_t value, unsigned bits) {
    uint64_t sign = UINT64_C(1) << (bits < 64 ? bits - 1 : 63);
    return (int64_t)((value ^ sign) - sign);
}

static inline int64_t stream_signed(Stream *stream, size_t size) {
    return sign_extend(stream_unsigned(stream, size), (unsigned)size * 8);
}

static inline uint8_t stream_byte(Stream *stream) {
    return (uint8_t)stream_unsigned(stream, 1);
}

static inline uint64_t stream_leb(Stream *stream, bool is_signed) {
    uint64_t value = 0;
    for (unsigned bits = 0; bits < 64; bits += 7) {
        uint8_t byte = stream_byte(stream);
        value |= (uint64_t)(byte & 0x7f) << bits;
        if (byte < 0x80) return is_signed ? (uint64_t)sign_extend(value, bits + 7) : value;
    }
    stream->failed = true;
    return 0;
}

// Signed values come in two's complement, so that arithmetic on bad data wraps.
static inline uint64_t stream_sleb(Stream *stream) {
    return stream_leb(stream, true);
}

static inline uint64_t stream_uleb(Stream *stream) {
    return stream_leb(stream, false);
}
