#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/waits.h"

#include "engines/detour.h"
#include "engines/engines.h"
#include "sampler/collector.h"
#include "sampler/kernel.h"

// A thread takes its sample while it holds the lock that others want. So the interval doubles for
// as long as samples come faster than one in `SAMPLE_GAP_NS`, beyond a burst of `BURST`.
enum { DEFAULT_INTERVAL_NS = 10000, SAMPLE_GAP_NS = 500000, BURST = 64, MOST_DOUBLINGS = 20 };

static struct {
    _Atomic uint64_t interval_ns; // zero while it is off
    _Atomic uint64_t booked_until_ns;
    atomic_bool is_left_to_runtime, is_asked_by_name;
} engine;

static THREAD_LOCAL unsigned open_waits;

static uint64_t current_interval_ns(uint64_t now) {
    uint64_t booked = engine.booked_until_ns, interval = engine.interval_ns;
    uint64_t doublings = booked > now ? (booked - now) / ((uint64_t)BURST * SAMPLE_GAP_NS) : 0;
    if (interval > NS_PER_SECOND) return interval;
    return interval << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS);
}

// Two threads may book the same gap, which only lets a sample more through.
static void book(uint64_t now) {
    uint64_t booked = engine.booked_until_ns;
    engine.booked_until_ns = (booked > now ? booked : now) + SAMPLE_GAP_NS;
}

uint64_t waits_now(void) {
    return engine.interval_ns && !open_waits ? now_ns() : 0;
}

// Not inlined, so that waits that are not sampled do not pay for its stack.
__attribute__((noinline)) static void record(uint64_t since, uint64_t weight, const void *lock,
                                             const Frame *leaf) {
    Detour detour;
    if (!detour_begin_sample(&detour)) return;
    Sample event = {.type = TYPE_NATIVE_LOCK, .ticks = since, .values = {weight, (uintptr_t)lock}};
    Capture capture;
    if (capture_begin(&capture, &event)) {
        if (leaf) stack_add(capture.stack, *leaf);
        ucontext_t context;
        getcontext(&context);
        capture_walk(&capture, &(WalkedThread){.tid = capture.sample->tid, .context = &context});
        capture_submit(&capture);
    }
    detour_end(&detour);
}

void waits_report(uint64_t since, const void *lock) {
    waits_report_with_leaf(since, lock, NULL);
}

void waits_report_with_leaf(uint64_t since, const void *lock, const Frame *leaf) {
    if (!since || !engine.interval_ns) return;
    uint64_t now = now_ns(), waited = now - since, interval = current_interval_ns(now);
    uint64_t random = scramble(scramble(since) ^ (uintptr_t)&open_waits);
    if (!interval || now < since || random % interval >= waited) return;
    book(now);
    record(since, waited > interval ? waited : interval, lock, leaf);
}

uint64_t waits_begin(void) {
    uint64_t since = waits_now();
    open_waits++;
    return since;
}

void waits_end(uint64_t since, const void *lock) {
    open_waits--;
    waits_report(since, lock);
}

bool waits_are_sampled(void) {
    return atomic_load_explicit(&engine.interval_ns, memory_order_relaxed);
}

void waits_leave_to_runtime(void) {
    engine.is_left_to_runtime = true;
    if (!engine.is_asked_by_name) engine.interval_ns = 0;
}

static bool claims(const char *event) {
    return strcmp(event, "lock") == 0 || strcmp(event, "nativelock") == 0;
}

static void start(const EventRequest *request, const Options *options) {
    (void)options;
    if (strcmp(request->name, "nativelock") == 0)
        engine.is_asked_by_name = true;
    else if (engine.is_left_to_runtime || engine.is_asked_by_name)
        return;
    detours_allow();
    wait_hooks_prepare();
    engine.booked_until_ns = 0;
    engine.interval_ns = request->interval ? request->interval : DEFAULT_INTERVAL_NS;
    engines_describe_number(TYPE_NATIVE_LOCK, "nativelock", engine.interval_ns);
}

static void stop(void) {
    engine.interval_ns = 0;
    engine.is_asked_by_name = false;
}

const Engine lock_engine = {
    .claims = claims, .hooks = &wait_hooks, .start = start, .stop = stop, .forget = stop};

#endif
