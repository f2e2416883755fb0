// A POSIX timer on a thread's CPU clock. It needs no privilege and no descriptor, ends at exec,
// and fires only in a running thread, on its way back to user mode, so it interrupts no system
// call. The kernel checks these timers at its tick, and counts what it skipped as overruns.
// All of this may run in a signal handler.
#pragma once

#include "sampler/threads.h"

typedef enum { TIMER_OF_CPU, TIMER_OF_WALL } TimerOwner;

typedef struct {
    int handle; // negative while it is not armed
    uint64_t interval_ns;
    uint64_t first_due_ns; // on the thread's clock
} CpuTimer;

typedef struct {
    uint32_t slot;
    int handle;         // another than the timer's if the signal is left over from an earlier one
    uint64_t intervals; // since the previous signal
} Expiry;

uint64_t kernel_tick_ns(void);

// Fills in the timer even if it fails, so that what is missed can be counted.
void cpu_timer_arm(CpuTimer *timer, TimerOwner owner, const Watched *thread, uint64_t interval_ns);
void cpu_timer_disarm(CpuTimer *timer);
// Its next signal comes when the thread has used this much more.
void cpu_timer_postpone(const CpuTimer *timer, uint64_t delay_ns);
// False if the signal is not from one of the owner's timers.
bool cpu_timer_identify(const siginfo_t *info, TimerOwner owner, Expiry *expiry);
// How many intervals it should have reported when the thread's clock shows this.
uint64_t cpu_timer_due(const CpuTimer *timer, uint64_t cpu_ns);
