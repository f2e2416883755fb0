// Names on their way from the target to the writer. They are copied with the sample, since the
// objects that hold them may be freed at once. The oldest make room for new ones, so a program can
// invent names for ever. Any number of signal handlers may use this at once.
#pragma once

#include "runtimes/cpython/memo.h"

enum { TEXT_SIZE = 2048, TEXTS_CAPACITY = 8 << 20 };

// Zero is no text.
typedef uint32_t TextId;

// Zero is empty.
typedef struct {
    _Atomic TextId last;
    char bytes[TEXTS_CAPACITY + sizeof(size_t) + TEXT_SIZE];
} Texts;

// The text is at most TEXT_SIZE bytes, and may hold several strings.
TextId texts_add(Texts *texts, Memo *memo, const char *text, size_t size);
// Whether it will last until the writer has read a sample that is taken now.
bool texts_is_fresh(const Texts *texts, TextId id);
// False if it is gone.
bool texts_get(const Texts *texts, TextId id, char out[TEXT_SIZE]);
