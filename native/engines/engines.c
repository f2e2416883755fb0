#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/engines.h"

#include <errno.h>
#include <inttypes.h>

#include "engines/perf_alarms.h"
#include "runtimes/jvm/jvm.h"
#include "sampler/shortfalls.h"
#include "sampler/writer_thread.h"
#include "tracing/tracing.h"

extern const Engine cpu_engine, wall_engine, counter_engine;
extern const Engine alloc_engine, lock_engine;

// The first that claims an event gets it.
static const Engine *const table[] = {
    &cpu_engine, &wall_engine, &counter_engine, &alloc_engine, &lock_engine, &live_engine, NULL,
};

static atomic_bool is_used[LENGTH(table)];
static Settings settings;

// The place of the final null if there is none.
static size_t find(const EventRequest *request) {
    size_t index = 0;
    while (table[index] && !table[index]->claims(request->name)) index++;
    return index;
}

size_t engines_hooks(const Options *options, HookList lists[MOST_ENGINE_HOOK_LISTS]) {
    size_t count = python_hook_lists(options, lists);
    lists[count++] = jvm_hooks;
    bool is_listed[LENGTH(table)] = {false};
    for (size_t event = 0; event < options->event_count; event++) {
        size_t index = find(&options->events[event]);
        if (table[index] && table[index]->hooks && !is_listed[index])
            lists[count++] = *table[index]->hooks;
        is_listed[index] = true;
    }
    return count;
}

bool engines_check(const Options *options, Failure *failure) {
    for (size_t event = 0; event < options->event_count; event++) {
        const char *name = options->events[event].name;
        const Engine *engine = table[find(&options->events[event])];
        char reason[200];
        if (!engine)
            return fail(failure, EINVAL, "there is no event '%s'; see `jfrtool events`", name);
        if (engine->check && !engine->check(name, reason, sizeof reason))
            return fail(failure, ENOTSUP, "cannot sample %s: %s", name, reason);
    }
    return true;
}

void engines_start(const Options *options) {
    tracing_start(options);
    jvm_start(options);
    for (size_t index = 0; table[index]; index++) is_used[index] = false;
    for (size_t event = 0; event < options->event_count; event++) {
        size_t index = find(&options->events[event]);
        if (!table[index]) {
            add_warning("%s is not recorded: the sampler has no such event for this program",
                        options->events[event].name);
            continue;
        }
        table[index]->start(&options->events[event], options);
        is_used[index] = true;
        if (table[index]->tick) writer_thread_wake();
    }
    python_hooks_start();
}

void engines_stop(void) {
    for (size_t index = 0; table[index]; index++)
        if (is_used[index] && table[index]->stop) table[index]->stop();
    python_hooks_stop();
    jvm_stop();
    tracing_stop();
}

void engines_forget(void) {
    for (size_t index = 0; table[index]; index++)
        if (atomic_exchange(&is_used[index], false) && table[index]->forget) table[index]->forget();
    python_hooks_forget();
    jvm_forget();
    tracing_stop();
}

void engines_gather(Recording *recording, bool is_ending) {
    for (size_t index = 0; table[index]; index++)
        if (is_used[index] && table[index]->gather) table[index]->gather(recording, is_ending);
}

void engines_follow_up(Recording *recording) {
    for (size_t index = 0; table[index]; index++)
        if (is_used[index] && table[index]->follow_up) table[index]->follow_up(recording);
    tracing_follow_up(recording);
}

uint64_t engines_tick(void) {
    uint64_t first_ns = perf_sources_tick(); // which a starting engine may wait for
    for (size_t index = 0; table[index]; index++) {
        uint64_t due_ns = is_used[index] && table[index]->tick ? table[index]->tick() : UINT64_MAX;
        if (due_ns < first_ns) first_ns = due_ns;
    }
    return first_ns;
}

const Settings *engines_new_settings(void) {
    settings.count = 0;
    return &settings;
}

void engines_describe(unsigned type, const char *name, const char *value) {
    settings_add(&settings, type, name, value);
}

void engines_describe_number(unsigned type, const char *name, uint64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    engines_describe(type, name, text);
}

#endif
