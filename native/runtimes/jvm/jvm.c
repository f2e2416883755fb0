#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/jvm.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "engines/allocations.h"
#include "engines/engines.h"
#include "engines/waits.h"
#include "runtimes/jvm/agent.h"
#include "runtimes/jvm/java_allocations.h"
#include "runtimes/jvm/tracing/java_tracing.h"
#include "sampler/collector.h"
#include "sampler/hooks.h"
#include "sampler/pages.h"
#include "sampler/session.h"
#include "sampler/shortfalls.h"

enum { DEFAULT_ALLOCATION_INTERVAL = 512 << 10, DEFAULT_LOCK_INTERVAL_NS = 10000 };

static const char too_old[] = "alloc and live need JDK 11 or later, and this is JDK 8";

static struct {
    Jvm *_Atomic jvm;
    atomic_bool is_watching, is_adopted;
} state;

// Zero if it is not asked for.
static uint64_t interval_of(const Options *options, const char *name, uint64_t preset) {
    for (size_t index = 0; index < options->event_count; index++)
        if (strcmp(options->events[index].name, name) == 0)
            return options->events[index].interval ? options->events[index].interval : preset;
    return 0;
}

static Wishes wishes_of(const Options *options) {
    uint64_t allocations = interval_of(options, "alloc", DEFAULT_ALLOCATION_INTERVAL);
    return (Wishes){
        true, allocations,
        interval_of(options, "live", allocations ? allocations : DEFAULT_ALLOCATION_INTERVAL),
        interval_of(options, "lock", DEFAULT_LOCK_INTERVAL_NS)};
}

static bool is_too_old_for(const Hotspot *vm, const Wishes *wishes) {
    return vm->is_jdk8 && (wishes->allocation_interval || wishes->live_interval);
}

const char *jvm_obstacle(const Options *options) {
    Hotspot vm;
    Wishes wishes = wishes_of(options);
    return hotspot_find(&vm) && !hotspot_read_layout(&vm) && is_too_old_for(&vm, &wishes) ? too_old
                                                                                          : NULL;
}

static Jvm *find_jvm(void) {
    Hotspot vm;
    if (state.jvm || !hotspot_find(&vm)) return state.jvm;
    const char *unknown = MACHINE_IS_KNOWN ? hotspot_read_layout(&vm) : NULL;
    Jvm *jvm = MACHINE_IS_KNOWN && !unknown ? pages_allocate(sizeof *jvm) : NULL;
    if (jvm) {
        // In a forked child the JVM can still call the agent, though it has lost its thread.
        madvise(jvm, sizeof *jvm, MADV_DOFORK);
        jvm->vm = vm;
        java_stack_prepare(jvm);
    } else if (unknown) {
        add_warning("Java frames are missing: this JVM is not a known HotSpot (it has no %s)",
                    unknown);
    } else {
        add_warning("Java frames are missing: %s",
                    MACHINE_IS_KNOWN ? "there is no memory for them" : "they need an x86-64 CPU");
    }
    state.jvm = jvm;
    return jvm;
}

static void describe(unsigned type, const char *name, uint64_t interval) {
    if (interval) engines_describe_number(type, name, interval);
}

static void adopt_jvm(const Options *options) {
    Jvm *jvm = find_jvm();
    if (!jvm || atomic_exchange(&state.is_adopted, true)) return;
    allocations_leave_to_runtime();
    waits_leave_to_runtime();
    collector_use_runtime(&jvm->runtime);
    Wishes wishes = wishes_of(options);
    if (is_too_old_for(&jvm->vm, &wishes)) {
        add_warning("%s", too_old);
        wishes.allocation_interval = wishes.live_interval = 0;
    }
    describe(TYPE_OBJECT_ALLOCATION_SAMPLE, "alloc", wishes.allocation_interval);
    describe(TYPE_LIVE_OBJECT, "live", wishes.live_interval);
    describe(TYPE_JAVA_MONITOR_ENTER, "lock", wishes.lock_interval_ns);
    agent_begin(jvm, &wishes);
}

DECLARE_HOOK(getenv);

// However a JVM is loaded and created, this is among the first things that it does.
static char *hook_getenv(const char *name) {
    if (name[0] == 'J' && strcmp(name, "JAVA_TOOL_OPTIONS") == 0 && state.is_watching &&
        !state.is_adopted && session_is_here()) {
        int saved_errno = errno;
        adopt_jvm(session_options());
        if (state.is_adopted) java_tracing_hold_launcher();
        errno = saved_errno;
    }
    return real_getenv(name);
}

static const Hook hooks[] = {HOOK(getenv)};
const HookList jvm_hooks = {hooks, LENGTH(hooks)};

void jvm_start(const Options *options) {
    state.is_adopted = false;
    state.is_watching = true;
    adopt_jvm(options);
}

void jvm_stop(void) {
    state.is_watching = false;
    if (state.is_adopted) agent_end();
}

void jvm_forget(void) {
    jvm_stop();
    state.is_adopted = false;
}

static bool claims_live(const char *event) {
    return strcmp(event, "live") == 0;
}

// There may be no JVM yet, so it is `adopt_jvm` that reads the request.
static void start_live(const EventRequest *request, const Options *options) {
    (void)request, (void)options;
}

static void gather_live(Recording *recording, bool is_ending) {
    if (!is_ending || !state.is_adopted) return;
    Runtime *runtime = &state.jvm->runtime;
    recording_use_runtime(recording, runtime->name, runtime->origin, &runtime->namer);
    java_allocations_write_live(recording);
}

const Engine live_engine = {.claims = claims_live, .start = start_live, .gather = gather_live};

#endif
