#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/cpu_timer.h"

#include "sampler/kernel.h"

// Sets these signals apart from those of the program's own timers.
enum { TAG = 0x4a460000, SLOT_MASK = 0xffff };

static int tag_of(TimerOwner owner) {
    return TAG + (int)owner * (SLOT_MASK + 1);
}

uint64_t kernel_tick_ns(void) {
    static atomic_uint known_ns;
    if (known_ns) return known_ns;
    struct timespec resolution = to_timespec(4 * NS_PER_MS); // the usual one, should this fail
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    known_ns = (unsigned)from_timespec(resolution);
    return known_ns;
}

// A random first expiry gives a thread that is shorter than the interval its fair chance. The
// signal comes only at the next tick, which a short thread may not live to see; rounding the expiry
// down to whole ticks makes up for that, so that each tick is as likely as any other to sample.
static uint64_t first_expiry_ns(uint64_t interval_ns) {
    uint64_t phase = threads_random() % interval_ns, tick = kernel_tick_ns();
    return 1 + (interval_ns < tick ? phase : phase - phase % tick);
}

void cpu_timer_postpone(const CpuTimer *timer, uint64_t delay_ns) {
    struct itimerspec times = {to_timespec(timer->interval_ns), to_timespec(delay_ns)};
    if (timer->handle >= 0) syscall(SYS_timer_settime, (long)timer->handle, 0L, &times, NULL);
}

void cpu_timer_arm(CpuTimer *timer, TimerOwner owner, const Watched *thread, uint64_t interval_ns) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = threads_signal()};
    event.sigev_value.sival_int = tag_of(owner) | (int)thread->slot;
    event._sigev_un._tid = thread->tid;
    uint64_t first_ns = first_expiry_ns(interval_ns);
    *timer = (CpuTimer){-1, interval_ns, thread->cpu_ns + first_ns};
    syscall(SYS_timer_create, (long)thread_cpu_clock(thread->tid), &event, &timer->handle);
    cpu_timer_postpone(timer, first_ns);
}

void cpu_timer_disarm(CpuTimer *timer) {
    if (timer->handle >= 0) syscall(SYS_timer_delete, (long)timer->handle);
    timer->handle = -1;
}

bool cpu_timer_identify(const siginfo_t *info, TimerOwner owner, Expiry *expiry) {
    int value = info->si_value.sival_int;
    if (info->si_code != SI_TIMER || (value & ~SLOT_MASK) != tag_of(owner)) return false;
    *expiry = (Expiry){(value & SLOT_MASK) % MOST_THREADS, info->si_timerid,
                       1 + (uint64_t)info->si_overrun};
    return true;
}

uint64_t cpu_timer_due(const CpuTimer *timer, uint64_t cpu_ns) {
    // An expiry that was rounded down is not late until a tick has passed.
    uint64_t tick = kernel_tick_ns(), first = timer->first_due_ns;
    if (timer->interval_ns >= tick) first += tick;
    return cpu_ns < first ? 0 : 1 + (cpu_ns - first) / timer->interval_ns;
}

#endif
