#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/perf_alarms.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "engines/perf_names.h"
#include "sampler/collector.h"
#include "sampler/kernel.h"
#include "sampler/options.h"
#include "sampler/procfs.h"
#include "sampler/shortfalls.h"
#include "sampler/signals.h"
#include "sampler/writer_thread.h"

// The kernel counts these against the limit on locked memory.
enum { USER_RING_SIZE = 4 << 10, KERNEL_RING_SIZE = 16 << 10 };
enum { TRAP_TAG = 0x4a465250, ECHO_FD = -0x4a46 };

enum {
    ALARM_CLOSED,
    ALARM_REQUESTED,
    ALARM_OPEN,
    ALARM_HELD,      // by the writer, or by its own thread outside a handler
    ALARM_HANDLED,   // by its thread's handler
    ALARM_SUSPENDED, // closed until its own thread says otherwise
    ALARM_DEBUGGED,  // closed until the debugger has gone
};

struct PerfAlarm {
    atomic_uint state;
    atomic_bool is_peeked_at; // the writer reads the ring's head without holding it
    pid_t tid;
    PerfRing ring;
    uint64_t newest, taken; // positions, which go down: the hits lie from the first to the second
    uint64_t periods_taken;
    PerfHits hits;
};

static struct {
    PerfSource *_Atomic sources[MOST_EVENTS + 1]; // cpu can have two
    atomic_size_t count;
    atomic_bool is_stopped;
    _Atomic uint64_t used_fds; // a bit for each, modulo 64: they come back with the signals
    bool uses_traps, is_debugged;
    uint64_t next_check_ns;
} perf;

// Earlier kernels send the trap from an interrupt, or hang when its event is closed.
static bool kernel_has_safe_traps(void) {
    struct utsname system;
    if (uname(&system) != 0) return false;
    char *rest;
    long major = strtol(system.release, &rest, 10), minor = strtol(rest + !!*rest, &rest, 10);
    long patch = strtol(rest + !!*rest, NULL, 10);
    return major > 6 || (major == 6 && (minor >= 15 || (minor == 12 && patch >= 24)));
}

static const char *obstacle_to_traps(void) {
    if (!kernel_has_safe_traps()) return "that needs Linux 6.15, or 6.12.24";
    return procfs_is_traced() ? "a debugger is attached" : NULL;
}

bool perf_choose_mode(PerfAttributes *attributes, char *reason, size_t capacity) {
    attributes->sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN;
    attributes->write_backward = attributes->exclude_callchain_user = attributes->exclude_hv = true;
    attributes->exclude_callchain_kernel = attributes->exclude_kernel;
    *reason = 0;
    int error = perf_try(attributes);
    if (error) perf_explain(attributes, error, reason, capacity);
    if (attributes->exclude_kernel) return !error;
    const char *obstacle = error ? NULL : obstacle_to_traps();
    if (obstacle) snprintf(reason, capacity, "kernel mode cannot be sampled: %s", obstacle);
    if (!*reason || perf_needs_kernel(attributes)) return !*reason;
    attributes->exclude_kernel = attributes->exclude_callchain_kernel = true;
    error = perf_try(attributes);
    if (error) perf_explain(attributes, error, reason, capacity);
    return !error;
}

uint64_t perf_echo(const PerfAttributes *attributes) {
    enum { SIGNALS = 8 };
    PerfAttributes counter = *attributes;
    counter.sample_period = 0;
    int fd = perf_open(&counter, 0);
    if (fd < 0) return 0;
    long pid = getpid(), tid = current_tid();
    siginfo_t info = {.si_signo = threads_signal(), .si_code = POLL_IN};
    info.si_fd = ECHO_FD;
    for (int each = 0; each < SIGNALS; each++)
        syscall(SYS_rt_tgsigqueueinfo, pid, tid, (long)info.si_signo, &info);
    uint64_t count = 0;
    syscall(SYS_read, (long)fd, &count, sizeof count);
    syscall(SYS_close, (long)fd);
    return count / SIGNALS;
}

static bool move(PerfAlarm *alarm, unsigned from, unsigned to) {
    return atomic_compare_exchange_strong(&alarm->state, &from, to);
}

static void pause_briefly(PerfAlarm *alarm) {
    futex_wait(&alarm->state, alarm->state, now_ns() + NS_PER_MS / 20);
}

// Returns the state that it had.
static unsigned hold(PerfAlarm *alarm) {
    for (;;) {
        unsigned state = alarm->state;
        if (state == ALARM_HELD || state == ALARM_HANDLED)
            pause_briefly(alarm);
        else if (move(alarm, state, ALARM_HELD))
            return state;
    }
}

// The first sample from `position` on, or else `taken`. New records overwrite the oldest, so those
// near the far end are left alone.
static uint64_t record_from(const PerfAlarm *alarm, uint64_t position) {
    const PerfRing *ring = &alarm->ring;
    while (position != alarm->taken && position - perf_ring_head(ring) < ring->size * 3 / 4) {
        struct perf_event_header header = perf_ring_header(ring, position);
        if (header.type == PERF_RECORD_SAMPLE) return position;
        if (!header.size) break;
        position += header.size;
    }
    return alarm->taken;
}

static uint64_t record_after(const PerfAlarm *alarm, uint64_t position) {
    return record_from(alarm, position + perf_ring_header(&alarm->ring, position).size);
}

// Calls no function of libc's, since a breakpoint may be on it.
static void find_hits(const PerfSource *source, PerfAlarm *alarm) {
    if (source->is_silent) return;
    alarm->newest = perf_ring_head(&alarm->ring);
    alarm->hits.records = alarm->hits.periods = 0;
    for (uint64_t position = record_from(alarm, alarm->newest); position != alarm->taken;
         position = record_after(alarm, position)) {
        // The handler's own events must not push the others out of reach.
        if (position - alarm->newest > alarm->ring.size / 2) break;
        if (alarm->hits.records++) continue;
        uint64_t count = perf_ring_word(&alarm->ring, position, RECORD_COUNT);
        uint64_t periods = count / source->attributes.sample_period;
        alarm->hits.periods = periods > alarm->periods_taken ? periods - alarm->periods_taken : 0;
    }
}

// Returns how many periods that drops.
static uint64_t drop_hits(const PerfSource *source, PerfAlarm *alarm) {
    find_hits(source, alarm);
    alarm->taken = alarm->newest;
    alarm->periods_taken += alarm->hits.periods;
    return alarm->hits.periods;
}

static uint64_t close_into(const PerfSource *source, PerfAlarm *alarm, unsigned state) {
    unsigned before = hold(alarm);
    uint64_t lost = 0;
    if (before == ALARM_OPEN) {
        lost = drop_hits(source, alarm);
        while (alarm->is_peeked_at) pause_briefly(alarm);
        perf_ring_unmap(&alarm->ring);
    }
    bool stays = before == ALARM_CLOSED || (before == ALARM_SUSPENDED && state == ALARM_DEBUGGED);
    alarm->state = stays ? before : state;
    return lost;
}

uint64_t perf_alarm_close(PerfSource *source, uint32_t slot) {
    return close_into(source, &source->alarms[slot], ALARM_CLOSED);
}

static void request(PerfSource *source, PerfAlarm *alarm, unsigned from) {
    if (!move(alarm, from, ALARM_REQUESTED)) return;
    source->has_requests = true;
    writer_thread_wake();
}

void perf_alarm_request(PerfSource *source, const Watched *thread) {
    PerfAlarm *alarm = &source->alarms[thread->slot];
    alarm->tid = thread->tid;
    if (thread->slot >= source->length) source->length = thread->slot + 1;
    request(source, alarm, ALARM_CLOSED);
}

// The writer may be held up by the disk, or by something that waits for this thread.
void perf_alarm_await(PerfSource *source, uint32_t slot) {
    PerfAlarm *alarm = &source->alarms[slot];
    uint64_t deadline_ns = now_ns() + 500 * NS_PER_MS;
    for (unsigned state; (state = alarm->state) == ALARM_REQUESTED || state == ALARM_HELD;) {
        if (!writer_thread_is_running()) return;
        if (now_ns() >= deadline_ns) {
            add_warning("%s is missing from the first moments of some threads", source->name);
            return;
        }
        futex_wait(&alarm->state, state, deadline_ns);
    }
}

uint64_t perf_alarm_review(PerfSource *source, const Watched *thread, bool is_ending) {
    PerfAlarm *alarm = &source->alarms[thread->slot];
    // A handler that finds the alarm held misses its signal, so this looks before it holds.
    alarm->is_peeked_at = true;
    bool has_hits = alarm->state == ALARM_OPEN && perf_ring_head(&alarm->ring) != alarm->taken;
    alarm->is_peeked_at = false;
    if (!has_hits) return 0;
    bool is_blocked = procfs_thread_holds_back(thread->tid, SIGTRAP) ||
                      procfs_thread_holds_back(thread->tid, threads_signal());
    if ((!is_blocked && !is_ending) || !move(alarm, ALARM_OPEN, ALARM_HELD)) return 0;
    uint64_t lost = drop_hits(source, alarm);
    alarm->hits.is_late = is_blocked;
    alarm->state = ALARM_OPEN;
    return lost;
}

static void suspend(bool is_suspended) {
    sigset_t mask; // a handler of the program's might exec, and wait for what this holds
    block_all_signals(&mask);
    uint32_t slot = threads_own_slot();
    for (size_t index = 0; slot < MOST_THREADS && index < perf.count; index++) {
        PerfSource *source = perf.sources[index];
        if (is_suspended)
            close_into(source, &source->alarms[slot], ALARM_SUSPENDED);
        else
            request(source, &source->alarms[slot], ALARM_SUSPENDED);
    }
    change_signal_mask(SIG_SETMASK, &mask, NULL);
}

static void use_traps(void) {
    signals_borrow_trap();
    perf.uses_traps = true;
}

static int direct_signal(int fd, pid_t tid) {
    perf.used_fds |= UINT64_C(1) << fd % 64;
    bool is_done = fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
                   fcntl(fd, F_SETSIG, threads_signal()) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0;
    return is_done ? 0 : errno;
}

// Null, or else what is wrong.
static const char *open_event(const PerfSource *source, PerfAlarm *alarm, char *text,
                              size_t capacity) {
    PerfAttributes attributes = source->attributes;
    // Any other signal could kill: one that is pending outlasts exec, and real-time ones queue up
    // while they are blocked, and at their limit become SIGIO.
    bool traps = !source->is_silent &&
                 (!attributes.exclude_kernel || !signal_is_ignored_by_default(threads_signal()));
    if (traps && (source->shuns_traps || (!perf.uses_traps && obstacle_to_traps())))
        return "it needs the signal URG, which the program may be using, or `--signal WINCH`";
    if (traps && !perf.uses_traps) use_traps();
    attributes.disabled = true;
    attributes.sigtrap = attributes.remove_on_exec = traps;
    attributes.sig_data = traps ? TRAP_TAG : 0;
    int fd = perf_open(&attributes, alarm->tid);
    if (fd == -ESRCH) return "";
    if (fd < 0) {
        perf_explain(&attributes, -fd, text, capacity);
        return text;
    }
    const char *problem = NULL;
    size_t size = attributes.exclude_kernel ? USER_RING_SIZE : KERNEL_RING_SIZE;
    if (!traps && !source->is_silent && direct_signal(fd, alarm->tid))
        problem = strerror(errno);
    else if (perf_ring_map(&alarm->ring, fd, &attributes, size))
        problem = "locked memory has run out; raise `ulimit -l`";
    alarm->newest = alarm->taken = alarm->periods_taken = 0;
    alarm->hits = (PerfHits){0};
    if (!problem) ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    close(fd);
    return problem;
}

static void serve(const PerfSource *source, PerfAlarm *alarm) {
    if (!move(alarm, ALARM_REQUESTED, perf.is_debugged ? ALARM_DEBUGGED : ALARM_HELD)) return;
    if (!perf.is_debugged) {
        char text[200];
        const char *problem = open_event(source, alarm, text, sizeof text);
        if (problem && *problem) add_warning("some threads lack %s: %s", source->name, problem);
        alarm->state = problem ? ALARM_CLOSED : ALARM_OPEN;
    }
    futex_wake(&alarm->state);
}

// It would stop at every trap.
static void mind_debugger(void) {
    if (!perf.uses_traps || now_ns() < perf.next_check_ns) return;
    perf.next_check_ns = now_ns() + 200 * NS_PER_MS;
    if (procfs_is_traced() == perf.is_debugged) return;
    perf.is_debugged = !perf.is_debugged;
    if (perf.is_debugged) add_warning("perf events were off while a debugger was attached");
    for (size_t index = 0; index < perf.count; index++) {
        PerfSource *source = perf.sources[index];
        for (PerfAlarm *alarm = source->alarms; alarm < source->alarms + source->length; alarm++)
            if (perf.is_debugged)
                close_into(source, alarm, ALARM_DEBUGGED);
            else
                request(source, alarm, ALARM_DEBUGGED);
    }
}

uint64_t perf_sources_tick(void) {
    if (perf.is_stopped) return UINT64_MAX;
    mind_debugger();
    for (size_t index = 0; index < perf.count; index++) {
        PerfSource *source = perf.sources[index];
        if (!atomic_exchange(&source->has_requests, false)) continue;
        for (uint32_t slot = 0; slot < source->length; slot++) serve(source, &source->alarms[slot]);
    }
    return UINT64_MAX;
}

bool perf_source_start(PerfSource *source) {
    if (perf.is_stopped) perf_sources_forget();
    if (!source->alarms) source->alarms = threads_new_table(sizeof(PerfAlarm));
    if (!source->alarms) return false;
    // In a forked child they tell of the parent's mappings.
    for (uint32_t slot = 0; slot < source->length; slot++)
        source->alarms[slot] = (PerfAlarm){.state = ALARM_CLOSED};
    source->length = 0;
    signals_expect_perf(suspend);
    if (!source->attributes.exclude_kernel && !source->is_silent) use_traps();
    signals_hide_blocks(0);
    perf.sources[perf.count] = source;
    perf.count++;
    return true;
}

const char *perf_engine_name(const PerfSource *source) {
    return source->attributes.exclude_kernel ? "perf-user" : "perf";
}

void perf_sources_stop(void) {
    perf.is_stopped = true;
}

void perf_sources_forget(void) {
    perf.count = 0;
    perf.is_stopped = perf.uses_traps = perf.is_debugged = false;
}

bool perf_sources_are_used(void) {
    return perf.count && !perf.is_stopped;
}

bool perf_is_own_signal(const siginfo_t *info) {
    if (info->si_signo == SIGTRAP) // the event's data follows the address
        return info->si_code == TRAP_FROM_PERF &&
               ((const uintptr_t *)&info->si_addr)[1] == TRAP_TAG;
    return info->si_code == POLL_IN &&
           (info->si_fd == ECHO_FD || perf.used_fds >> (unsigned)info->si_fd % 64 & 1);
}

uint32_t perf_alarms_enter(const siginfo_t *info) {
    uint32_t slot = perf.count || perf_is_own_signal(info) ? threads_own_slot() : MOST_THREADS;
    for (size_t index = 0; slot < MOST_THREADS && index < perf.count; index++) {
        PerfAlarm *alarm = &perf.sources[index]->alarms[slot];
        if (move(alarm, ALARM_OPEN, ALARM_HANDLED)) find_hits(perf.sources[index], alarm);
    }
    return slot;
}

void perf_alarms_leave(uint32_t slot) {
    for (size_t index = 0; slot < MOST_THREADS && index < perf.count; index++) {
        PerfAlarm *alarm = &perf.sources[index]->alarms[slot];
        if (alarm->state != ALARM_HANDLED) continue;
        drop_hits(perf.sources[index], alarm);
        alarm->hits.is_late = false;
        alarm->state = ALARM_OPEN;
    }
}

const PerfHits *perf_hits(const PerfSource *source, uint32_t slot) {
    bool is_handled = slot < source->length && source->alarms[slot].state == ALARM_HANDLED;
    return is_handled ? &source->alarms[slot].hits : NULL;
}

const PerfRing *perf_handled_ring(const PerfSource *source, uint32_t slot) {
    return perf_hits(source, slot) ? &source->alarms[slot].ring : NULL;
}

void perf_add_kernel_frames(const PerfRing *ring, uint64_t position, Stack *stack) {
    uint64_t depth = perf_ring_word(ring, position, RECORD_DEPTH);
    for (size_t index = 0; index < depth && index < ring->size / 4 / sizeof depth; index++) {
        uint64_t address = perf_ring_word(ring, position, RECORD_CHAIN + index);
        // All but the first are return addresses.
        Frame frame = {ORIGIN_KERNEL, NO_MODULE, 0, address - (stack->count > 0)};
        if (address < (uint64_t)PERF_CONTEXT_MAX && stack->count < stack->capacity / 2)
            stack_add(stack, frame);
    }
}

void perf_sample(const PerfSource *source, uint32_t slot, uint64_t count, const Sample *event,
                 const char *text, const ucontext_t *context) {
    const PerfAlarm *alarm = &source->alarms[slot];
    uint32_t records_left = source->attributes.exclude_kernel ? 1 : alarm->hits.records;
    Sample weighed = *event;
    weighed.tid = alarm->tid; // which saves asking for it again
    read_own_name(weighed.thread_name);
    for (uint64_t position = record_from(alarm, alarm->newest); position != alarm->taken;
         position = record_after(alarm, position)) {
        if (!records_left) break;
        uint64_t share = count / records_left--;
        count -= share;
        if (text)
            weighed.values[0] = event->values[0] * share;
        else
            weighed.repeats = share;
        Capture capture;
        if (!share || !capture_begin(&capture, &weighed)) continue;
        perf_add_kernel_frames(&alarm->ring, position, capture.stack);
        capture_walk(&capture, &(WalkedThread){capture.sample->tid, context, true});
        if (text) capture_add_text(&capture, text, SIZE_MAX);
        capture_submit(&capture);
    }
    count_loss(LOSS_BUFFER_FULL, count);
}

#endif
