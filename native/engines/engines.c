#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/engines.h"

// The first that claims an event gets it.
static const Engine *const table[] = {
    NULL,
};

static atomic_bool is_used[LENGTH(table)];

// The place of the final null if there is none.
static size_t find(const EventRequest *request) {
    size_t index = 0;
    while (table[index] && !table[index]->claims(request->name)) index++;
    return index;
}

size_t engines_hooks(const Options *options, HookList lists[MOST_EVENTS]) {
    size_t count = 0;
    bool is_listed[LENGTH(table)] = {false};
    for (size_t event = 0; event < options->event_count; event++) {
        size_t index = find(&options->events[event]);
        if (table[index] && table[index]->hooks && !is_listed[index])
            lists[count++] = *table[index]->hooks;
        is_listed[index] = true;
    }
    return count;
}

void engines_start(const Options *options) {
    for (size_t index = 0; table[index]; index++) is_used[index] = false;
    for (size_t event = 0; event < options->event_count; event++) {
        size_t index = find(&options->events[event]);
        if (!table[index]) continue;
        table[index]->start(&options->events[event], options);
        is_used[index] = true;
    }
}

void engines_stop(void) {
    for (size_t index = 0; table[index]; index++)
        if (is_used[index] && table[index]->stop) table[index]->stop();
}

void engines_forget(void) {
    for (size_t index = 0; table[index]; index++)
        if (atomic_exchange(&is_used[index], false) && table[index]->forget) table[index]->forget();
}

void engines_gather(Recording *recording, bool is_ending) {
    for (size_t index = 0; table[index]; index++)
        if (is_used[index] && table[index]->gather) table[index]->gather(recording, is_ending);
}

#endif
