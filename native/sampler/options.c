#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/options.h"

#include <stdlib.h>
#include <string.h>

#include "sampler/kernel.h"

static const struct {
    const char *prefix;
    size_t offset;
    uint64_t least, preset, most;
} numbers[] = {
    {"interval=", offsetof(Options, interval_ns), 10000, 10 * NS_PER_MS, 3600 * NS_PER_SECOND},
    {"depth=", offsetof(Options, depth), 1, 2048, 65536},
    {"until=", offsetof(Options, until_ns), 0, UINT64_MAX, UINT64_MAX},
    {"children=", offsetof(Options, follows_children), 0, 1, 1},
    {"chunk=", offsetof(Options, chunk_size), 1, 16 << 20, 1 << 30},
    {"run=", offsetof(Options, run), 0, 0, UINT64_MAX},
};

static uint64_t *field(Options *options, size_t index) {
    return (uint64_t *)((char *)options + numbers[index].offset);
}

// Returns the text after the item, or null.
static const char *parse_number(Options *options, const char *text) {
    for (size_t index = 0; index < LENGTH(numbers); index++) {
        size_t length = strlen(numbers[index].prefix);
        if (strncmp(text, numbers[index].prefix, length) != 0) continue;
        char *end;
        uint64_t value = *field(options, index) = strtoull(text + length, &end, 10);
        bool is_in_range = value >= numbers[index].least && value <= numbers[index].most;
        return is_in_range && end > text + length && *end == ',' ? end + 1 : NULL;
    }
    return NULL;
}

static const char *parse_event(Options *options, const char *text) {
    size_t length = strcspn(text, "=,");
    if (options->event_count == MOST_EVENTS) return NULL;
    EventRequest *event = &options->events[options->event_count++];
    if (!length || length >= sizeof event->name) return NULL;
    *event = (EventRequest){0};
    memcpy(event->name, text, length);
    char *end = (char *)text + length;
    if (*end == '=') event->interval = strtoull(end + 1, &end, 10);
    return *end == ',' ? end + 1 : NULL;
}

static const char *parse_item(Options *options, const char *text) {
    static const char event[] = "event=";
    if (strncmp(text, event, strlen(event)) == 0) return parse_event(options, text + strlen(event));
    return parse_number(options, text);
}

bool options_parse(Options *options, const char *text) {
    static const char last[] = "file=";
    for (size_t index = 0; index < LENGTH(numbers); index++)
        *field(options, index) = numbers[index].preset;
    options->event_count = 0;
    while (text && strncmp(text, last, strlen(last)) != 0) text = parse_item(options, text);
    if (!text) return false;
    if (!options->event_count) parse_event(options, "cpu,");
    text += strlen(last);
    if (!*text || strlen(text) >= sizeof options->file) return false;
    memcpy(options->file, text, strlen(text) + 1);
    return true;
}

#endif
