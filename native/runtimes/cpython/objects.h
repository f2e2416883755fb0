// Reads Python's objects in the target. Other threads may change or free them meanwhile, so any
// address is accepted, every loop has a limit, and what cannot be read is zero.
// May run in a signal handler.
#pragma once

#include "runtimes/cpython/build.h"
#include "runtimes/cpython/foresight.h"
#include "runtimes/cpython/texts.h"

enum { PIECE_SIZE = 128 };
// In the state of a string, after `string_kind_shift`.
enum { STRING_KIND = 7, STRING_IS_COMPACT = 8, STRING_IS_ASCII = 16 };

// What one walk reads with.
typedef struct {
    const Build *build;
    const Layout *layout;
    View *view;
    Memo *memo;
    Texts *texts;
    Foresight *foresight; // only for reading a thread's calls
    // Working space, kept off the stack of the sampled thread.
    struct iovec pieces[MOST_PIECES];
    uint8_t copies[MOST_PIECES * PIECE_SIZE];
    char text[TEXT_SIZE];
} Reader;

static inline uintptr_t word_at(const Reader *reader, uintptr_t address) {
    uintptr_t word;
    return address >= BLOCK_SIZE && VIEW_READ(reader->view, address, &word) ? word : 0;
}

static inline int32_t int_at(const Reader *reader, uintptr_t address) {
    int32_t number;
    return VIEW_READ(reader->view, address, &number) ? number : 0;
}

static inline uint8_t byte_at(const Reader *reader, uintptr_t address) {
    uint8_t byte;
    return VIEW_READ(reader->view, address, &byte) ? byte : 0;
}

// These two are for a copy of an object.
static inline uintptr_t word_in(const uint8_t *copy, size_t offset) {
    uintptr_t word;
    memcpy(&word, copy + offset, sizeof word);
    return word;
}

static inline int32_t int_in(const uint8_t *copy, size_t offset) {
    int32_t number;
    memcpy(&number, copy + offset, sizeof number);
    return number;
}

// These two are for what the thread's next walk will probably want too.
static inline const uint8_t *habitual_bytes(const Reader *reader, uintptr_t address, size_t size,
                                            uint8_t *room) {
    const uint8_t *copy = foresight_take(reader->foresight, address, size);
    return copy ? copy : view_read(reader->view, address, room, size) ? room : NULL;
}

static inline uintptr_t habitual_word(const Reader *reader, uintptr_t address) {
    const uint8_t *copy = foresight_take(reader->foresight, address, sizeof(uintptr_t));
    return copy ? word_in(copy, 0) : word_at(reader, address);
}

static inline uintptr_t type_of(const Reader *reader, uintptr_t object) {
    return word_at(reader, object + reader->layout->object_type);
}

// As UTF-8 with a terminator, cut to fit. Returns the length, which is zero for no string.
size_t read_string(const Reader *reader, uintptr_t string, char *out, size_t capacity);

// The same for a short text that stands in for one.
static inline size_t copy_text(char *out, const char *text) {
    memcpy(out, text, strlen(text) + 1);
    return strlen(text);
}

// The key is a few ASCII characters.
uintptr_t dict_find(Reader *reader, uintptr_t dict, const char *key);
// In a dict whose keys are all integers below 2^61.
uintptr_t dict_find_number(const Reader *reader, uintptr_t dict, uintptr_t key);
// A dict's places are in the order of insertion. The value is zero in one that was vacated, and
// there is no place at `index` if this is false.
bool dict_item(const Reader *reader, uintptr_t dict, size_t index, uintptr_t *key,
               uintptr_t *value);
// One that the instance itself holds.
uintptr_t find_attribute(Reader *reader, uintptr_t object, const char *name);
