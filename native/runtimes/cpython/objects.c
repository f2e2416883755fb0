#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/objects.h"

enum { WORD = sizeof(uintptr_t), MOST_ENTRIES = 1 << 16 };

// Null characters and lone surrogates, which stand for a path's stray bytes, become U+FFFD.
static size_t encode(uint32_t point, char *out) {
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    if (!point || point >> 11 == 0xd800 >> 11 || point > 0x10ffff) point = 0xfffd;
    size_t size = 1U + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    for (size_t at = size - 1; at; at--, point >>= 6) out[at] = (char)(0x80 | (point & 0x3f));
    out[0] = (char)(leads[size] | point);
    return size;
}

size_t read_string(const Reader *reader, uintptr_t string, char *out, size_t capacity) {
    enum { LONGEST_CHARACTER = 4 };
    const Layout *layout = reader->layout;
    uint32_t state = (uint32_t)int_at(reader, string + layout->string_state);
    state >>= layout->string_kind_shift;
    size_t width = state & STRING_KIND, length = word_at(reader, string + layout->string_length),
           size = 0;
    uintptr_t data = string + layout->string_data;
    if (!(state & STRING_IS_COMPACT))
        data = word_at(reader, data);
    else if (state & STRING_IS_ASCII)
        data = string + layout->string_ascii_data;
    if (width != 1 && width != 2 && width != 4) length = 0;
    for (size_t at = 0; at < length && size + LONGEST_CHARACTER < capacity; at++) {
        uint32_t point = 0;
        for (size_t byte = 0; byte < width; byte++)
            point |= (uint32_t)byte_at(reader, data + at * width + byte) << 8 * byte;
        size += encode(point, out + size);
    }
    out[size] = 0;
    return size;
}

// An entry ends with its key and its value. Where keys can be anything, the hash comes first.
typedef struct {
    uintptr_t start;
    size_t count, size;
} Entries;

static Entries entries_of(const Reader *reader, uintptr_t keys) {
    const Layout *layout = reader->layout;
    size_t count = word_at(reader, keys + layout->keys_count), index_size;
    if (layout->minor == 10) {
        size_t slots = word_at(reader, keys + layout->keys_index_size);
        index_size = slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);
    } else {
        index_size = (size_t)1 << byte_at(reader, keys + layout->keys_index_size) % 32;
    }
    bool has_hashes = layout->minor == 10 || !byte_at(reader, keys + layout->keys_kind);
    return (Entries){keys + layout->keys_indices + index_size, count < MOST_ENTRIES ? count : 0,
                     (size_t)(2 + has_hashes) * WORD};
}

static uintptr_t key_at(const Reader *reader, const Entries *entries, size_t index) {
    return word_at(reader, entries->start + (index + 1) * entries->size - (size_t)2 * WORD);
}

static uintptr_t value_at(const Reader *reader, const Entries *entries, size_t index) {
    return word_at(reader, entries->start + (index + 1) * entries->size - WORD);
}

// The hash of a string depends on a secret, so the keys are compared one by one.
static size_t find_key(Reader *reader, const Entries *entries, const char *key) {
    const Layout *layout = reader->layout;
    size_t length = strlen(key), size = layout->string_ascii_data + length;
    for (size_t next = 0; size <= PIECE_SIZE && next < entries->count;) {
        // What is looked for is often the first. Keys that were deleted are null.
        size_t first = next, count = 0, most = first ? MOST_PIECES : 1;
        for (; next < entries->count && count < most; next++, count++) {
            uintptr_t string = key_at(reader, entries, next);
            reader->pieces[count] =
                (struct iovec){(void *)(string ? string : entries->start), size};
        }
        scatter_read(reader->view->memory, reader->pieces, count, reader->copies);
        for (size_t index = 0; index < count; index++) {
            const uint8_t *copy = reader->copies + index * size;
            if (word_in(copy, layout->object_type) == reader->build->string_type &&
                word_in(copy, layout->string_length) == length &&
                memcmp(copy + layout->string_ascii_data, key, length) == 0)
                return first + index;
        }
    }
    return entries->count;
}

// Instances of a class share their keys, and keep only `values`.
static uintptr_t find_value(Reader *reader, uintptr_t keys, uintptr_t values, const char *key) {
    Entries entries = entries_of(reader, keys);
    size_t index = find_key(reader, &entries, key);
    if (index == entries.count) return 0;
    if (!values) return value_at(reader, &entries, index);
    return word_at(reader, values + reader->layout->values_items + index * WORD);
}

uintptr_t dict_find(Reader *reader, uintptr_t dict, const char *key) {
    if (type_of(reader, dict) != reader->build->dict_type) return 0;
    return find_value(reader, word_at(reader, dict + reader->layout->dict_keys),
                      word_at(reader, dict + reader->layout->dict_values), key);
}

// Such an integer is its own hash.
uintptr_t dict_find_number(const Reader *reader, uintptr_t dict, uintptr_t key) {
    if (type_of(reader, dict) != reader->build->dict_type) return 0;
    Entries entries = entries_of(reader, word_at(reader, dict + reader->layout->dict_keys));
    for (size_t index = entries.count; index-- > 0;)
        if (word_at(reader, entries.start + index * entries.size) == key)
            return value_at(reader, &entries, index);
    return 0;
}

bool dict_item(const Reader *reader, uintptr_t dict, size_t index, uintptr_t *key,
               uintptr_t *value) {
    const Layout *layout = reader->layout;
    Entries entries = entries_of(reader, word_at(reader, dict + layout->dict_keys));
    if (index >= entries.count) return false;
    uintptr_t values = word_at(reader, dict + layout->dict_values);
    *key = key_at(reader, &entries, index);
    *value = values ? word_at(reader, values + layout->values_items + index * WORD)
                    : value_at(reader, &entries, index);
    return true;
}

uintptr_t find_attribute(Reader *reader, uintptr_t object, const char *name) {
    enum { HAS_INLINE_VALUES = 1 << 2, HAS_MANAGED_DICT = 1 << 4 };
    const Layout *layout = reader->layout;
    uintptr_t type = type_of(reader, object), flags = word_at(reader, type + layout->type_flags);
    if (layout->minor == 10 || !(flags & HAS_MANAGED_DICT)) {
        uintptr_t offset = word_at(reader, type + layout->type_dict_offset);
        return dict_find(reader, word_at(reader, object + offset), name);
    }
    // The dict is made only when it is asked for. Until then the values are on their own.
    uintptr_t dict = word_at(reader, object - (size_t)(layout->is_free_threaded ? 1 : 3) * WORD);
    uintptr_t values = 0;
    if (layout->minor == 11)
        values = word_at(reader, object - (size_t)4 * WORD);
    else if (layout->minor == 12)
        values = dict & 1 ? dict + 1 : 0;
    else if (!dict && flags & HAS_INLINE_VALUES)
        values = object + word_at(reader, type + layout->type_size);
    if (!values) return dict_find(reader, dict, name);
    return find_value(reader, word_at(reader, type + layout->type_shared_keys), values, name);
}

#endif
