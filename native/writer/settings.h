// What the engines say of how they sample. Each chunk repeats it as `jdk.ActiveSetting` events.
// One thread may add while the writer reads. Not for signal handlers.
#pragma once

#include <stdatomic.h>
#include <stdio.h>

typedef struct {
    unsigned type;    // of the events that it is about
    const char *name; // a literal
    char value[160];
} Setting;

// Zero is an empty list.
typedef struct {
    Setting entries[48];
    atomic_size_t count;
} Settings;

static inline void settings_add(Settings *settings, unsigned type, const char *name,
                                const char *value) {
    if (settings->count == LENGTH(settings->entries)) return;
    Setting *setting = &settings->entries[settings->count];
    *setting = (Setting){.type = type, .name = name};
    snprintf(setting->value, sizeof setting->value, "%s", value);
    settings->count++;
}
