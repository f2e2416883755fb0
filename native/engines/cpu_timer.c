// A POSIX timer on each thread's CPU clock. It needs no privilege and no descriptor, ends at exec,
// and fires only in a running thread, on its way back to user mode, so it interrupts no system
// call. The kernel checks these timers at its tick, and counts what it skipped as overruns.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/alarm.h"
#include "sampler/kernel.h"

// Sets this engine's signals apart from those of the program's own timers.
enum { TAG = 0x4a460000, SLOT_MASK = 0xffff };

static uint64_t tick_ns(void) {
    struct timespec resolution = to_timespec(4 * NS_PER_MS); // the usual one, should this fail
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    return from_timespec(resolution);
}

static uint64_t usage(pid_t tid) {
    return clock_ns(thread_cpu_clock(tid));
}

// A random first expiry gives a thread that is shorter than the interval its fair chance. The
// signal comes only at the next tick, which a short thread may not live to see; rounding the expiry
// down to whole ticks makes up for that, so that each tick is as likely as any other to sample.
static uint64_t first_expiry_ns(const AlarmRequest *request) {
    uint64_t phase = request->random % request->interval, tick = tick_ns();
    return 1 + (request->interval < tick ? phase : phase - phase % tick);
}

static void arm(Alarm *alarm, const AlarmRequest *request) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = request->signal};
    event.sigev_value.sival_int = TAG | (int)request->slot;
    event._sigev_un._tid = request->tid;
    uint64_t first = first_expiry_ns(request), origin = usage(request->tid);
    *alarm = (Alarm){-1, request->interval, origin, origin + first};
    if (syscall(SYS_timer_create, (long)thread_cpu_clock(request->tid), &event, &alarm->handle))
        return;
    struct itimerspec times = {to_timespec(request->interval), to_timespec(first)};
    syscall(SYS_timer_settime, (long)alarm->handle, 0L, &times, NULL);
}

static void disarm(Alarm *alarm) {
    if (alarm->handle >= 0) syscall(SYS_timer_delete, (long)alarm->handle);
    alarm->handle = -1;
}

static bool identify(const siginfo_t *info, Expiry *expiry) {
    int value = info->si_value.sival_int;
    if (info->si_code != SI_TIMER || (value & ~SLOT_MASK) != TAG) return false;
    *expiry = (Expiry){value & SLOT_MASK, info->si_timerid, 1 + (uint64_t)info->si_overrun};
    return true;
}

static uint64_t due(const Alarm *alarm, uint64_t used_ns) {
    // An expiry that was rounded down is not late until a tick has passed.
    uint64_t tick = tick_ns(), first = alarm->first_due;
    if (alarm->interval >= tick) first += tick;
    return used_ns < first ? 0 : 1 + (used_ns - first) / alarm->interval;
}

const AlarmSource cpu_timer_source = {"cpu", "timer", arm, disarm, identify, usage, due};

#endif
