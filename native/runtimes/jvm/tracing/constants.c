#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/constants.h"

static const Slice missing = {.has_failed = true};

// Moves `index` on by the one or two places that the entry has.
static Slice take_entry(Slice *pool, size_t *index) {
    static const uint8_t sizes[] = {
        [CONSTANT_INT] = 4,           [CONSTANT_FLOAT] = 4,         [CONSTANT_LONG] = 8,
        [CONSTANT_DOUBLE] = 8,        [CONSTANT_CLASS] = 2,         [CONSTANT_STRING] = 2,
        [CONSTANT_FIELD] = 4,         [CONSTANT_METHOD] = 4,        [CONSTANT_INTERFACE_METHOD] = 4,
        [CONSTANT_NAME_AND_TYPE] = 4, [CONSTANT_METHOD_HANDLE] = 3, [CONSTANT_METHOD_TYPE] = 2,
        [CONSTANT_DYNAMIC] = 4,       [CONSTANT_CALL_SITE] = 4,     [CONSTANT_MODULE] = 2,
        [CONSTANT_PACKAGE] = 2,
    };
    Slice start = *pool;
    unsigned tag = take_number(pool, 1);
    if (tag == CONSTANT_TEXT)
        take(pool, take_number(pool, 2));
    else
        take(pool, tag < LENGTH(sizes) && sizes[tag] ? sizes[tag] : SIZE_MAX);
    *index += tag == CONSTANT_LONG || tag == CONSTANT_DOUBLE ? 2 : 1;
    return slice_between(start, *pool);
}

bool constants_take(Constants *constants, Slice *file) {
    size_t count = take_number(file, 2), next = 1;
    *constants = (Constants){.entries = calloc(count + 1, sizeof(Slice))};
    if (!constants->entries) return false;
    Slice start = *file;
    for (size_t index; (index = next) < count;) constants->entries[index] = take_entry(file, &next);
    constants->given = slice_between(start, *file);
    constants->count = constants->given_count = count;
    return !file->has_failed && next == count;
}

void constants_put(const Constants *constants, Output *output) {
    put_number(output, 2, constants->count);
    put(output, constants->given);
    put(output, output_slice(&constants->added));
}

void constants_free(Constants *constants) {
    free(constants->entries);
    free(constants->added.bytes);
}

static Slice entry_at(const Constants *constants, size_t index) {
    return index < constants->given_count ? constants->entries[index] : missing;
}

unsigned constants_tag(const Constants *constants, size_t index) {
    Slice entry = entry_at(constants, index);
    return take_number(&entry, 1);
}

Slice constants_text(const Constants *constants, size_t index) {
    Slice entry = entry_at(constants, index);
    return take_number(&entry, 1) == CONSTANT_TEXT ? take(&entry, take_number(&entry, 2)) : missing;
}

// The index that an entry holds in its first or second place.
static size_t link_of(const Constants *constants, size_t index, size_t place) {
    Slice entry = entry_at(constants, index);
    take(&entry, 1 + 2 * place);
    return take_number(&entry, 2);
}

Slice constants_class_name(const Constants *constants, size_t index) {
    return constants_text(constants, link_of(constants, index, 0));
}

Member constants_member(const Constants *constants, size_t index) {
    size_t pair = link_of(constants, index, 1);
    return (Member){constants_text(constants, link_of(constants, pair, 0)),
                    constants_text(constants, link_of(constants, pair, 1))};
}

// The entry is put at the end, and taken back if it has been added before.
static size_t add(Constants *constants, unsigned tag, size_t size, uint64_t number, Slice text) {
    Output *added = &constants->added;
    size_t start = put_number(added, 1, tag);
    put_number(added, size, number);
    put(added, text);
    if (added->has_failed) return SIZE_MAX;
    Slice pool = output_slice(added), entry = {added->bytes + start, added->size - start, false};
    size_t index, next = constants->given_count ? constants->given_count : 1;
    do index = next;
    while (!slice_equals(take_entry(&pool, &next), entry));
    if (!pool.size && next <= UINT16_MAX) {
        constants->count = next;
        return index;
    }
    added->size = start;
    return pool.size ? index : SIZE_MAX;
}

static size_t add_links(Constants *constants, unsigned tag, size_t first, size_t second) {
    if (first > UINT16_MAX || second > UINT16_MAX) return SIZE_MAX;
    return second ? add(constants, tag, 4, first << 16 | second, (Slice){0})
                  : add(constants, tag, 2, first, (Slice){0});
}

size_t constants_add_text(Constants *constants, Slice text) {
    if (text.has_failed || text.size > UINT16_MAX) return SIZE_MAX;
    return add(constants, CONSTANT_TEXT, 2, text.size, text);
}

size_t constants_add_class(Constants *constants, Slice name) {
    return add_links(constants, CONSTANT_CLASS, constants_add_text(constants, name), 0);
}

size_t constants_add_long(Constants *constants, uint64_t number) {
    return add(constants, CONSTANT_LONG, 8, number, (Slice){0});
}

size_t constants_add_method(Constants *constants, const char *owner, const char *name,
                            const char *descriptor) {
    size_t type = constants_add_class(constants, slice_of(owner));
    size_t named = constants_add_text(constants, slice_of(name));
    size_t described = constants_add_text(constants, slice_of(descriptor));
    return add_links(constants, CONSTANT_METHOD, type,
                     add_links(constants, CONSTANT_NAME_AND_TYPE, named, described));
}

#endif
