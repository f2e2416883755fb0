// The `lock` engine: samples the time that threads spend waiting for locks.
//
// A wait of at least one interval is recorded as it was. A shorter one is recorded with the chance
// of its share of the interval, as lasting the interval, so totals are right.
//
// The hooks report here, and so can a runtime that has locks of its own. All of this may run in a
// signal handler, keeps errno, and does nothing while the engine is off.
#pragma once

#include "engines/engine.h"

extern const HookList wait_hooks;

// Whether this session asks for waits, and they have not been left to a runtime.
bool waits_are_sampled(void);
// For a runtime that gives `lock` a meaning of its own. Only `nativelock` then starts this engine.
void waits_leave_to_runtime(void);

// Around a wait for a lock that was found taken. Other waits between the two are part of this one.
uint64_t waits_begin(void);
void waits_end(uint64_t since, const void *lock);

// The same for the hooks, which have no waits inside them, and may never come to the end.
uint64_t waits_now(void);
void waits_report(uint64_t since, const void *lock);
// `leaf` says what kind of lock it is, and may be null.
void waits_report_with_leaf(uint64_t since, const void *lock, const Frame *leaf);
// When the engine starts.
void wait_hooks_prepare(void);
