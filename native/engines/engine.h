// An engine is a source of events. Any number of them run at once, and all feed the collector.
#pragma once

#include "sampler/options.h"
#include "sampler/patch.h"
#include "writer/recording.h"

// Any function but `claims` and `start` may be null.
typedef struct {
    bool (*claims)(const char *event);
    // False, with the reason, if this machine lacks or denies the event.
    bool (*check)(const char *event, char *reason, size_t capacity);
    // Installed before `start`, if the engine is used.
    const HookList *hooks;
    // Once for each of its events, while the writer runs. A failure becomes a warning.
    void (*start)(const EventRequest *request, const Options *options);
    // May be repeated, from any thread. Hooks and handlers can still run afterwards.
    void (*stop)(void);
    // In a forked child, which has neither the parent's threads nor its `pages`.
    void (*forget)(void);
    // For the writer, before each flush.
    void (*gather)(Recording *recording, bool is_ending);
    // For the writer, after the collector has been drained for that flush.
    void (*follow_up)(Recording *recording);
    // For the writer, between flushes and maybe early. Returns when it is next due.
    uint64_t (*tick)(void);
} Engine;
