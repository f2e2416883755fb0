#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/labels.h"

#include <stdatomic.h>

#include "runtimes/jvm/encodings.h"
#include "sampler/digest.h"

typedef struct Entry {
    struct Entry *next;
    uint64_t key;
    Label label;
    char text[];
} Entry;

static Entry *_Atomic lists[1 << 14];

const Label *labels_find(uint64_t key) {
    const Entry *entry = lists[key % LENGTH(lists)];
    while (entry && entry->key != key) entry = entry->next;
    return entry ? &entry->label : NULL;
}

static const char *append(char **end, Slice text) {
    char *start = *end;
    *end += text_to_utf8(memcpy(start, text.at, text.size), text.size) + 1;
    return start;
}

// Zero on failure. Two threads may keep the same one, which does no harm.
static uint64_t keep(Slice prefix, Member member) {
    const Slice parts[] = {prefix, member.name, member.descriptor};
    Digest digest = {0};
    size_t size = 0;
    for (const Slice *part = parts; part < parts + LENGTH(parts); part++) {
        if (part->has_failed) return 0;
        digest = digest_bytes(digest_number(digest, part->size), part->at, part->size);
        size += part->size + 1;
    }
    uint64_t key = digest.low ? digest.low : 1;
    if (labels_find(key)) return key;
    Entry *entry = malloc(sizeof *entry + size), *_Atomic *list = &lists[key % LENGTH(lists)];
    if (!entry) return 0;
    char *end = entry->text;
    entry->key = key;
    entry->label.prefix = append(&end, prefix);
    entry->label.name = append(&end, member.name);
    entry->label.descriptor = append(&end, member.descriptor);
    entry->next = *list;
    while (!atomic_compare_exchange_weak(list, &entry->next, entry)) continue;
    return key;
}

size_t labels_add(Constants *constants, Slice prefix, Member member) {
    uint64_t key = keep(prefix, member);
    return key ? constants_add_long(constants, key) : SIZE_MAX;
}

#endif
