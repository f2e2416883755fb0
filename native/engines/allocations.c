#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/allocations.h"

#include <errno.h>

#include "engines/anonymous.h"
#include "engines/detour.h"
#include "engines/engines.h"
#include "sampler/collector.h"
#include "sampler/kernel.h"
#include "sampler/shortfalls.h"

enum { DEFAULT_INTERVAL = 512 << 10, MOST_PIECES = 64, MOST_PAGES_CHECKED = 128 };
enum { PAGE = 4096 }; // real ones may be multiples of it

THREAD_LOCAL AllocationLine allocation_line;
atomic_uint allocations_setting;

static struct {
    atomic_size_t interval; // zero while it is off
    _Atomic uint64_t seed;
    atomic_bool is_open, is_left_to_runtime, is_asked_by_name;
    // What they map is handed out by malloc, and counted then.
    CodeSpan allocators[8];
    size_t allocator_count;
} engine;

static void set_interval(size_t interval) {
    engine.interval = interval;
    allocations_setting++;
}

static size_t random_below(size_t limit) {
    return (size_t)(scramble(++allocation_line.random) % limit);
}

// The bytes that the allocation stands for; zero if it is not sampled.
static size_t weigh(size_t size) {
    AllocationLine *line = &allocation_line;
    unsigned setting = allocations_setting;
    size_t interval = engine.interval, weight = 0;
    if (line->setting != setting || !interval) {
        line->setting = setting;
        line->random = scramble(++engine.seed);
        line->until_stop = interval ? 0 : SIZE_MAX;
        line->after_pick = 0;
    }
    if (!interval || !size) return 0;
    if (size >= interval) return line->mutes ? 0 : size;
    while (size >= line->until_stop) {
        size -= line->until_stop;
        if (line->after_pick) {
            weight += interval;
            line->until_stop = line->after_pick;
            line->after_pick = 0;
        } else {
            line->until_stop = random_below(interval);
            line->after_pick = interval - line->until_stop;
        }
    }
    line->until_stop -= size;
    return line->mutes ? 0 : weight;
}

// An allocation that is lost gets no entry, and so no free. Not inlined, so that only a sample
// pays for its stack.
__attribute__((noinline)) static void record(uintptr_t address, size_t weight) {
    Capture capture;
    Sample event = {.type = TYPE_MALLOC, .values = {ledger_label(address), weight}};
    if (!capture_begin(&capture, &event)) return;
    ucontext_t context;
    getcontext(&context);
    capture_walk(&capture, &(WalkedThread){.tid = capture.sample->tid, .context = &context});
    capture.sample->ticks = ledger_add(address, capture_receipt(&capture));
    if (capture.sample->ticks) {
        capture_submit(&capture);
    } else {
        count_loss(LOSS_BUFFER_FULL, 1);
        capture_abandon(&capture);
    }
}

void allocations_weigh(const void *block, size_t size) {
    size_t weight = weigh(size);
    Detour detour;
    if (!weight || !detour_begin_sample(&detour)) return;
    record((uintptr_t)block, weight);
    detour_end(&detour);
}

static bool release(uintptr_t start, size_t size, uint64_t moment) {
    Detour detour;
    if (!engine.is_open || !detour_begin(&detour)) return false;
    bool found_any = ledger_release(start, size, moment);
    detour_end(&detour);
    return found_any;
}

void allocations_look_up(const void *block, uint64_t moment) {
    if (ledger_likely_holds((uintptr_t)block)) release((uintptr_t)block, 1, moment);
}

static bool is_in_allocator(const void *code) {
    for (size_t index = 0; index < engine.allocator_count; index++) {
        CodeSpan span = engine.allocators[index];
        if ((uintptr_t)code - span.start < span.end - span.start) return true;
    }
    return false;
}

static size_t count_pages(size_t size) {
    return size / PAGE + (size % PAGE != 0);
}

// Odd, unlike the address of a block that an allocator may carve from the mapping.
static uintptr_t page_mark(const void *start, size_t page) {
    return (uintptr_t)start + page * PAGE + 1;
}

// Any part of a mapping can be unmapped, but an event is freed whole. So a large mapping is
// recorded in pieces, and each goes by one random page of it, whose fate it shares.
static void record_pieces(const void *start, size_t pages, size_t weight, size_t count) {
    count = count > MOST_PIECES ? MOST_PIECES : count;
    count = count > pages ? pages : count;
    for (size_t page = 0; count; count--) {
        size_t piece_pages = (pages - page) / count;
        size_t piece_weight =
            (size_t)((double)weight * (double)piece_pages / (double)(pages - page));
        record(page_mark(start, page + random_below(piece_pages)), piece_weight);
        page += piece_pages;
        weight -= piece_weight;
    }
}

void allocations_map(void *start, size_t size, const void *caller) {
    size_t interval = engine.interval;
    if (!interval || allocation_line.mutes || is_in_allocator(caller)) return;
    anonymous_add((uintptr_t)start);
    size_t weight = weigh(size);
    Detour detour;
    if (!weight || !detour_begin_sample(&detour)) return;
    record_pieces(start, count_pages(size), weight, size > interval ? size / interval : 1);
    detour_end(&detour);
}

static bool may_have_pieces(const void *start, size_t pages) {
    if (pages > MOST_PAGES_CHECKED) return true;
    for (size_t page = 0; page < pages; page++) {
        uintptr_t mark = page_mark(start, page);
        if (ledger_might_hold(mark) && ledger_likely_holds(mark)) return true;
    }
    return false;
}

bool allocations_unmap(void *start, size_t size, uint64_t moment) {
    size_t pages = count_pages(size);
    return may_have_pieces(start, pages) && release((uintptr_t)start, pages * PAGE, moment);
}

bool allocations_are_sampled(void) {
    return engine.interval;
}

void allocations_leave_to_runtime(void) {
    engine.is_left_to_runtime = true;
    if (!engine.is_asked_by_name) set_interval(0);
}

static bool claims(const char *event) {
    return strcmp(event, "alloc") == 0 || strcmp(event, "nativemem") == 0;
}

static void start(const EventRequest *request, const Options *options) {
    (void)options;
    if (strcmp(request->name, "nativemem") == 0)
        engine.is_asked_by_name = true;
    else if (engine.is_left_to_runtime || engine.is_asked_by_name)
        return;
    // Only once: in a forked child the loader's lock may be held for good.
    if (!engine.allocator_count)
        engine.allocator_count =
            patch_find_libraries("malloc", engine.allocators, LENGTH(engine.allocators));
    if (!allocation_hooks_are_whole())
        add_warning("%s has malloc built in, so only what it maps is recorded",
                    program_invocation_short_name);
    detours_allow();
    sigset_t mask;
    block_all_signals(&mask);
    engine.is_open = ledger_open();
    change_signal_mask(SIG_SETMASK, &mask, NULL);
    if (!engine.is_open) {
        add_warning("allocations of %s are not recorded: there is no memory for it",
                    program_invocation_short_name);
        return;
    }
    engine.seed = scramble(now_ns()) + (uint64_t)getpid();
    uint64_t interval = request->interval ? request->interval : DEFAULT_INTERVAL;
    engines_describe_number(TYPE_MALLOC, "nativemem", interval);
    set_interval(interval < SIZE_MAX / 2 ? (size_t)interval : SIZE_MAX / 2);
}

static void switch_off(void) {
    engine.is_open = engine.is_asked_by_name = false;
    set_interval(0);
}

static void stop(void) {
    switch_off();
    sigset_t mask;
    block_all_signals(&mask);
    ledger_close();
    anonymous_clear();
    change_signal_mask(SIG_SETMASK, &mask, NULL);
}

static void forget(void) {
    switch_off();
    ledger_forget();
}

const Engine alloc_engine = {.claims = claims,
                             .hooks = &allocation_hooks,
                             .start = start,
                             .stop = stop,
                             .forget = forget,
                             .follow_up = ledger_write_frees};

#endif
