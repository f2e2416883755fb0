// Perf events that signal each thread of this process, and never interrupt a system call.
//
// An event that counts user mode only sends the sampling signal. With kernel mode that could come
// as the thread is about to sleep, so such an event sends SIGTRAP, which the kernel holds back
// until the thread returns to user mode. Either way the handler finds the thread's stack as it was
// at the event, and the kernel's frames in a ring. SIGTRAP kills a program that resets its action
// past libc, so `cpu` does without it; see kernel_chains.h.
//
// The writer opens the events and keeps only their mappings, so the program sees no descriptor.
#pragma once

#include "engines/perf_event.h"
#include "sampler/threads.h"
#include "unwind/stack.h"
#include "writer/recording.h"

typedef struct PerfAlarm PerfAlarm;

// One event on every thread. It must last for ever.
typedef struct {
    const char *name;
    PerfAttributes attributes;
    bool is_silent;   // it only fills its ring
    bool shuns_traps; // where it would need them, threads go without it
    PerfAlarm *alarms;
    _Atomic uint32_t length;
    atomic_bool has_requests;
} PerfSource;

// Leaves kernel mode out where it cannot be had. False if the event cannot be had at all. `reason`
// tells why in either case, and is otherwise empty.
bool perf_choose_mode(PerfAttributes *attributes, char *reason, size_t capacity);
// How often the event happens because a sampling signal is delivered.
uint64_t perf_echo(const PerfAttributes *attributes);

// Set its name and attributes first. False if memory runs out.
bool perf_source_start(PerfSource *source);
const char *perf_engine_name(const PerfSource *source);
// For all sources, as in `Engine`. Stopping only ends the opening of events.
uint64_t perf_sources_tick(void);
void perf_sources_stop(void);
void perf_sources_forget(void);
bool perf_sources_are_used(void);

// For a watcher. The request is served soon, and `perf_alarm_await` waits a little for that.
void perf_alarm_request(PerfSource *source, const Watched *thread);
void perf_alarm_await(PerfSource *source, uint32_t slot);
// Each returns periods that will never be sampled.
uint64_t perf_alarm_close(PerfSource *source, uint32_t slot);
uint64_t perf_alarm_review(PerfSource *source, const Watched *thread, bool is_ending);

// The rest is for signal handlers.

// The words of a record, after its header.
enum { RECORD_COUNT = 1, RECORD_DEPTH, RECORD_CHAIN };

// What the calling thread's event did before this signal.
typedef struct {
    uint32_t records;
    uint64_t periods; // more than the records if the ring has overflowed
    bool is_late;     // the signal was blocked, so the stack is another by now
} PerfHits;

// Around the watchers' `take`, so that what the handler itself causes is left out. The first
// returns the thread's slot, or MOST_THREADS.
uint32_t perf_alarms_enter(const siginfo_t *info);
void perf_alarms_leave(uint32_t slot);
bool perf_is_own_signal(const siginfo_t *info);

// Null if the calling thread has no such event open.
const PerfHits *perf_hits(const PerfSource *source, uint32_t slot);
const PerfRing *perf_handled_ring(const PerfSource *source, uint32_t slot);
void perf_add_kernel_frames(const PerfRing *ring, uint64_t position, Stack *stack);
// Spreads `count` samples over the records, each with its kernel frames. `event` is repeated for
// each, or if it has a `text`, its first value is multiplied.
void perf_sample(const PerfSource *source, uint32_t slot, uint64_t count, const Sample *event,
                 const char *text, const ucontext_t *context);
