// Samples each thread by the CPU time that it uses.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/engines.h"
#include "sampler/threads.h"

static bool claims(const char *event) {
    return strcmp(event, "cpu") == 0;
}

static void start(const EventRequest *request, const Options *options) {
    uint64_t interval_ns = request->interval ? request->interval : options->interval_ns;
    threads_use_alarms(&cpu_timer_source, interval_ns);
    engines_describe(TYPE_EXECUTION_SAMPLE, "event", "cpu");
    engines_describe(TYPE_EXECUTION_SAMPLE, "engine", cpu_timer_source.name);
    engines_describe_number(TYPE_EXECUTION_SAMPLE, "interval", interval_ns);
}

const Engine cpu_engine = {.claims = claims, .start = start};

#endif
