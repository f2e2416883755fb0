// The entries form a treap, since munmap asks for ranges. They link by index, so that they can
// move.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/ledger.h"

#include <sys/mman.h>

#include "sampler/collector.h"
#include "sampler/kernel.h"
#include "sampler/pages.h"

enum { FINE_FILTER_SIZE = 1 << 20, FIRST_CAPACITY = 1 << 10, MOST_ENTRIES = 1 << 24 };
enum { UNLOCKED, LOCKED, AWAITED };

typedef uint32_t Link; // zero leads nowhere

typedef struct {
    uintptr_t address;
    uint64_t ticks; // of the allocation, and then of the free
    uint64_t receipt;
    Link lower, higher;
    pid_t tid; // that freed it
    char thread_name[TASK_NAME_SIZE];
} Entry;

_Atomic uint8_t ledger_coarse_filter[1 << COARSE_FILTER_BITS];
_Atomic uint64_t ledger_ticks;

// Never unmapped, since a hook can be reading it at any time.
static _Atomic uint8_t *fine_filter;

static struct {
    atomic_uint lock; // libc's mutexes may be wrapped by a library that allocates
    pid_t pid;
    Entry *entries; // null while it is closed
    Link length, capacity;
    Link root, freed, spare; // the two lists link by `lower`
} ledger;

// A child has its parent's addresses, and other readers pair events by address alone.
static uint64_t label_of_process;

static void lock(void) {
    if (atomic_compare_exchange_strong(&ledger.lock, &(unsigned){UNLOCKED}, LOCKED)) return;
    while (atomic_exchange(&ledger.lock, AWAITED) != UNLOCKED)
        syscall(SYS_futex, &ledger.lock, FUTEX_WAIT_PRIVATE, (long)AWAITED, NULL, NULL, 0L);
}

static void unlock(void) {
    if (atomic_exchange(&ledger.lock, UNLOCKED) == AWAITED) futex_wake(&ledger.lock);
}

static _Atomic uint8_t *fine_counter(uintptr_t block, unsigned which) {
    return &fine_filter[(scramble(block) >> 32 * which) % FINE_FILTER_SIZE];
}

bool ledger_likely_holds(uintptr_t block) {
    return fine_filter && *fine_counter(block, 0) && *fine_counter(block, 1);
}

// A counter that has overflowed stays as it is.
static void change_filters(uintptr_t block, int change) {
    _Atomic uint8_t *counters[] = {
        &ledger_coarse_filter[ledger_hash(block) >> (64 - COARSE_FILTER_BITS)],
        fine_counter(block, 0), fine_counter(block, 1)};
    for (size_t index = 0; index < LENGTH(counters); index++)
        if (*counters[index] != UINT8_MAX) *counters[index] += change;
}

static void clear_filters(void) {
    memset((void *)ledger_coarse_filter, 0, sizeof ledger_coarse_filter);
    if (fine_filter && madvise((void *)fine_filter, FINE_FILTER_SIZE, MADV_DONTNEED) != 0)
        memset((void *)fine_filter, 0, FINE_FILTER_SIZE);
}

static Entry *at(Link link) {
    return &ledger.entries[link];
}

static bool outranks(Link one, Link other) {
    return scramble(at(one)->address) > scramble(at(other)->address);
}

static void insert(Link added) {
    uintptr_t address = at(added)->address;
    Link *place = &ledger.root;
    while (*place && outranks(*place, added))
        place = address < at(*place)->address ? &at(*place)->lower : &at(*place)->higher;
    Link rest = *place, *lower = &at(added)->lower, *higher = &at(added)->higher;
    *place = added;
    while (rest)
        if (at(rest)->address < address) {
            *lower = rest;
            rest = *(lower = &at(rest)->higher);
        } else {
            *higher = rest;
            rest = *(higher = &at(rest)->lower);
        }
    *lower = *higher = 0;
}

static void cut_out(Link *place) {
    Link lower = at(*place)->lower, higher = at(*place)->higher;
    while (lower && higher)
        if (outranks(lower, higher)) {
            *place = lower;
            lower = *(place = &at(lower)->higher);
        } else {
            *place = higher;
            higher = *(place = &at(higher)->lower);
        }
    *place = lower ? lower : higher;
}

// The link to the first entry at or above the address; null if there is none.
static Link *find_from(uintptr_t address) {
    Link *found = NULL;
    for (Link *place = &ledger.root; *place;)
        if (at(*place)->address < address)
            place = &at(*place)->higher;
        else
            place = &at(*(found = place))->lower;
    return found;
}

static void push(Link *list, Link link) {
    at(link)->lower = *list;
    *list = link;
}

static Link pop(Link *list) {
    Link link = *list;
    *list = at(link)->lower;
    return link;
}

static uint64_t next_ticks(void) {
    uint64_t now = now_ns(), latest = ledger_ticks, ticks = now > latest ? now : latest + 1;
    ledger_ticks = ticks;
    return ticks;
}

static void retire(Link *place) {
    Link link = *place;
    Entry *entry = at(link);
    cut_out(place);
    push(&ledger.freed, link);
    change_filters(entry->address, -1);
    entry->ticks = next_ticks();
    entry->tid = current_tid();
    read_own_name(entry->thread_name);
}

static bool release(uintptr_t start, size_t size, uint64_t until_ticks) {
    bool found_any = false;
    uintptr_t from = start;
    for (Link *place; (place = find_from(from)) && at(*place)->address - start < size;) {
        from = at(*place)->address + 1;
        if (at(*place)->ticks > until_ticks) continue;
        retire(place);
        found_any = true;
    }
    return found_any;
}

static Link take_entry(void) {
    if (ledger.spare) return pop(&ledger.spare);
    if (ledger.length < ledger.capacity) return ledger.length++;
    size_t size = ledger.capacity * sizeof(Entry);
    bool may_grow = ledger.entries && ledger.capacity < MOST_ENTRIES;
    Entry *grown = may_grow ? pages_grow(ledger.entries, size, 2 * size) : NULL;
    if (!grown) return 0;
    ledger.entries = grown;
    ledger.capacity *= 2;
    return ledger.length++;
}

uint64_t ledger_add(uintptr_t address, uint64_t receipt) {
    lock();
    release(address, 1, UINT64_MAX);
    Link link = take_entry();
    uint64_t ticks = link ? next_ticks() : 0;
    if (link) {
        *at(link) = (Entry){.address = address, .ticks = ticks, .receipt = receipt};
        insert(link);
        change_filters(address, 1);
    }
    unlock();
    return ticks;
}

bool ledger_release(uintptr_t start, size_t size, uint64_t until_ticks) {
    lock();
    bool found_any = release(start, size, until_ticks);
    unlock();
    return found_any;
}

uint64_t ledger_label(uintptr_t address) {
    return address ^ label_of_process;
}

void ledger_write_frees(Recording *recording) {
    lock();
    Link freed = ledger.freed;
    ledger.freed = 0;
    while (freed && ledger.entries) {
        Link link = pop(&freed);
        if (!collector_has_drained(at(link)->receipt)) {
            push(&ledger.freed, link);
            continue;
        }
        Sample sample = {.type = TYPE_FREE,
                         .tid = at(link)->tid,
                         .ticks = at(link)->ticks,
                         .repeats = 1,
                         .values = {ledger_label(at(link)->address)}};
        memcpy(sample.thread_name, at(link)->thread_name, TASK_NAME_SIZE);
        push(&ledger.spare, link);
        unlock();
        recording_add_sample(recording, &sample, &(Frame){0});
        lock();
    }
    unlock();
}

void ledger_forget(void) {
    enum { ADDRESS_BITS = 48, LABELS = (1 << 15) - 1 };
    memset(&ledger, 0, sizeof ledger);
    clear_filters();
    label_of_process = (uint64_t)(1 + getpid() % LABELS) << ADDRESS_BITS;
}

bool ledger_open(void) {
    if (ledger.pid && ledger.pid != getpid()) ledger_forget(); // forked between two sessions
    ledger.pid = getpid();
    if (!fine_filter) {
        void *pages = mmap(NULL, FINE_FILTER_SIZE, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED) return false;
        fine_filter = pages;
    }
    lock();
    if (!ledger.entries && (ledger.entries = pages_allocate(FIRST_CAPACITY * sizeof(Entry)))) {
        ledger.length = 1;
        ledger.capacity = FIRST_CAPACITY;
    }
    bool is_open = ledger.entries;
    unlock();
    return is_open;
}

void ledger_close(void) {
    lock();
    if (ledger.entries) clear_filters();
    pages_free(ledger.entries, ledger.capacity * sizeof(Entry));
    ledger.entries = NULL;
    ledger.length = ledger.capacity = ledger.root = ledger.freed = ledger.spare = 0;
    unlock();
}

#endif
