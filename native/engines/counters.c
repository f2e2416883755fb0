// Samples perf events that are asked for by name.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>
#include <inttypes.h>

#include "engines/engines.h"
#include "engines/own_symbols.h"
#include "engines/perf_alarms.h"
#include "sampler/shortfalls.h"

// At most one in this many occurrences may be the sampler's own. At one in one, each signal would
// cause the next, and the program would never run again.
enum { LEAST_PERIOD_PER_ECHO = 100 };

typedef struct {
    Watcher watcher;
    PerfSource source;
    char name[sizeof(EventRequest){0}.name];
    bool is_execution_sample;
} Counter;

// By their place among the options' events.
static Counter counters[MOST_EVENTS];

static PerfSource *source_of(Watcher *watcher) {
    return &((Counter *)watcher)->source;
}

static bool take(Watcher *watcher, const Delivery *delivery) {
    const Counter *counter = (Counter *)watcher;
    const PerfSource *source = &counter->source;
    const PerfHits *hits = perf_hits(source, delivery->slot);
    if (!hits || !hits->periods) return false;
    Sample alone = {.type = TYPE_EXECUTION_SAMPLE, .values = {STATE_DEFAULT}};
    Sample named = {.type = TYPE_PERF_SAMPLE, .values = {source->attributes.sample_period}};
    if (hits->is_late || !delivery->context)
        count_loss(LOSS_PERF_EVENT, hits->periods);
    else
        perf_sample(source, delivery->slot, hits->periods,
                    counter->is_execution_sample ? &alone : &named,
                    counter->is_execution_sample ? NULL : counter->name, delivery->context);
    return false;
}

static void begin(Watcher *watcher, const Watched *thread) {
    perf_alarm_request(source_of(watcher), thread);
}

static void await(Watcher *watcher, uint32_t slot) {
    perf_alarm_await(source_of(watcher), slot);
}

static void end(Watcher *watcher, const Watched *thread, WatchEnd why, const sigset_t *mask) {
    (void)why, (void)mask;
    count_loss(LOSS_PERF_EVENT, perf_alarm_close(source_of(watcher), thread->slot));
}

static void review(Watcher *watcher, const Watched *thread, bool is_ending) {
    count_loss(LOSS_PERF_EVENT, perf_alarm_review(source_of(watcher), thread, is_ending));
}

// Other readers know only `jdk.ExecutionSample`, so the first event takes it if `cpu` does not.
static bool gets_execution_sample(const EventRequest *request, const Options *options) {
    for (const EventRequest *each = options->events; each < options->events + options->event_count;
         each++)
        if (strcmp(each->name, "cpu") == 0 || strcmp(each->name, "cpu-clock") == 0 ||
            (each < request && perf_is_name(each->name)))
            return false;
    return true;
}

static bool prepare(const char *name, FindSymbol *find_symbol, PerfAttributes *attributes,
                    char *reason, size_t capacity) {
    const char *problem = perf_parse_name(name, find_symbol, attributes);
    if (problem) snprintf(reason, capacity, "%s", problem);
    return !problem && perf_choose_mode(attributes, reason, capacity);
}

static void choose_period(const EventRequest *request, PerfAttributes *attributes) {
    if (request->interval) attributes->sample_period = request->interval;
    if (attributes->type == PERF_TYPE_SOFTWARE) return;
    uint64_t least = LEAST_PERIOD_PER_ECHO * perf_echo(attributes);
    if (attributes->sample_period >= least) return;
    // Odd, so that it does not keep step with a loop of two.
    attributes->sample_period = least + 1;
    add_warning("%s is sampled once in %" PRIu64 " times, since sampling itself causes it",
                request->name, least + 1);
}

static void describe(const Counter *counter) {
    uint64_t period = counter->source.attributes.sample_period;
    if (counter->is_execution_sample) {
        engines_describe(TYPE_EXECUTION_SAMPLE, "event", counter->name);
        engines_describe(TYPE_EXECUTION_SAMPLE, "engine", perf_engine_name(&counter->source));
        engines_describe_number(TYPE_EXECUTION_SAMPLE, "interval", period);
    } else {
        engines_describe_number(TYPE_PERF_SAMPLE, counter->name, period);
    }
}

static void start(const EventRequest *request, const Options *options) {
    Counter *counter = &counters[request - options->events];
    PerfSource *source = &counter->source;
    char reason[200];
    bool is_ready =
        prepare(request->name, find_own_symbol, &source->attributes, reason, sizeof reason);
    if (!is_ready) {
        add_warning("%s is not recorded in %s: %s", request->name, program_invocation_short_name,
                    reason);
        return;
    }
    if (*reason) add_warning("%s is counted in user mode only: %s", request->name, reason);
    choose_period(request, &source->attributes);
    counter->watcher = (Watcher){begin, end, take, review, NULL, await};
    source->name = memcpy(counter->name, request->name, sizeof counter->name);
    counter->is_execution_sample = gets_execution_sample(request, options);
    if (!perf_source_start(source)) {
        add_warning("%s is not recorded: out of memory", request->name);
        return;
    }
    threads_add_watcher(&counter->watcher);
    describe(counter);
    if (threads_own_slot() < MOST_THREADS) perf_alarm_await(source, threads_own_slot());
}

// The symbol may be that of a child's program.
static uintptr_t find_any_symbol(const char *name, bool *is_code, size_t *size) {
    static _Alignas(8) char stand_in[8];
    (void)name;
    *is_code = false;
    *size = sizeof stand_in;
    return (uintptr_t)stand_in;
}

static bool check(const char *name, char *reason, size_t capacity) {
    return prepare(name, find_any_symbol, &(PerfAttributes){0}, reason, capacity);
}

const Engine counter_engine = {.claims = perf_is_name,
                               .check = check,
                               .start = start,
                               .stop = perf_sources_stop,
                               .forget = perf_sources_forget};

// The rest is for the `jfrtool` command, which checks events before it starts a program.
#define FOR_THE_COMMAND __attribute__((visibility("default")))

FOR_THE_COMMAND const char *jfrtool_private_perf_name(size_t index) {
    return perf_listed_name(index);
}

// Negative if it is no perf event, and zero if it cannot be had. `reason` is as
// `perf_choose_mode`'s.
FOR_THE_COMMAND int jfrtool_private_perf_check(const char *name, char *reason, size_t capacity) {
    PerfAttributes attributes = {.type = PERF_TYPE_SOFTWARE, .sample_period = 1000000};
    if (strcmp(name, "cpu-clock") == 0) return perf_choose_mode(&attributes, reason, capacity);
    if (strcmp(name, "cpu") == 0) {
        int error = perf_try(&attributes);
        *reason = 0;
        if (error) perf_explain(&attributes, error, reason, capacity);
        attributes.exclude_kernel = true;
        return !error || !perf_try(&attributes);
    }
    return perf_is_name(name) ? check(name, reason, capacity) : -1;
}

#endif
