// System calls that libc lacks, or wraps in ways that get in the way: as cancellation points, or
// through functions that the sampler itself replaces. All may run in a signal handler.
#pragma once

#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// From Linux 5.9 on, so older headers lack them.
enum { CLOSE_RANGE_CALL = 436, CLOSE_RANGE_AND_UNSHARE = 2 };

// These have other names on some CPUs. mmap2 counts its offset in pages.
#ifdef SYS_mmap2
enum { MMAP_CALL = SYS_mmap2, FCNTL_CALL = SYS_fcntl64, FTRUNCATE_CALL = SYS_ftruncate64 };
#else
enum { MMAP_CALL = SYS_mmap, FCNTL_CALL = SYS_fcntl, FTRUNCATE_CALL = SYS_ftruncate };
#endif

#ifdef SYS_unlink
enum { UNLINK_CALL = SYS_unlink };
#else
enum { UNLINK_CALL = SYS_unlinkat };
#endif
#ifdef SYS_clock_gettime64
enum { CLOCK_CALL = SYS_clock_gettime64 };
#else
enum { CLOCK_CALL = SYS_clock_gettime };
#endif

#define NS_PER_SECOND UINT64_C(1000000000)
#define NS_PER_MS UINT64_C(1000000)

static inline pid_t current_tid(void) {
    return (pid_t)syscall(SYS_gettid);
}

// Into 16 bytes.
static inline void read_own_name(char *name) {
    syscall(SYS_prctl, (long)PR_GET_NAME, name);
}

// As pread. A 32-bit CPU passes the offset in two registers, which ARM wants to be an even pair.
static inline long read_at(int fd, void *out, size_t size, uint64_t offset) {
#if defined(__LP64__)
    return syscall(SYS_pread64, (long)fd, out, size, offset);
#elif defined(__arm__)
    return syscall(SYS_pread64, fd, out, size, 0, (uint32_t)offset, (uint32_t)(offset >> 32));
#else
    return syscall(SYS_pread64, fd, out, size, (uint32_t)offset, (uint32_t)(offset >> 32));
#endif
}

static inline struct timespec to_timespec(uint64_t ns) {
    uint64_t seconds = ns / NS_PER_SECOND;
    return (struct timespec){seconds < INT32_MAX ? (time_t)seconds : INT32_MAX,
                             (long)(ns % NS_PER_SECOND)};
}

static inline uint64_t from_timespec(struct timespec time) {
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

// Zero if the clock does not exist. A preloaded library may fake libc's clocks, and take locks to
// do so; they serve only where a sandbox denies the system call.
static inline uint64_t clock_ns(clockid_t clock) {
    int64_t wide[2]; // on every CPU, since the date outgrows 32 bits in 2038
    if (syscall(CLOCK_CALL, (long)clock, wide) == 0)
        return (uint64_t)wide[0] * NS_PER_SECOND + (uint32_t)wide[1];
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? from_timespec(now) : 0;
}

static inline uint64_t now_ns(void) {
    return clock_ns(CLOCK_MONOTONIC);
}

// The kernel's encoding of a thread's CPU clock; libc offers it only for a pthread_t.
static inline clockid_t thread_cpu_clock(pid_t tid) {
    return (clockid_t)(~(unsigned)tid << 3 | 6);
}

// Whether a signal's `si_timerid` can be this timer's. qemu-user gives out ids of its own, but
// passes on the kernel's in signals.
static inline bool timer_has_id(int handle, int signalled_id) {
    enum { QEMU_MARK = 0x0caf };
    return handle == signalled_id || handle >> 16 == QEMU_MARK;
}

// Returns when `word` is not `seen`, at the deadline, or for no reason.
static inline void futex_wait(atomic_uint *word, unsigned seen, uint64_t deadline_ns) {
    struct timespec deadline = to_timespec(deadline_ns);
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, (long)seen, &deadline, NULL,
            (long)FUTEX_BITSET_MATCH_ANY);
}

static inline void futex_wake(atomic_uint *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, (long)INT32_MAX, NULL, NULL, 0L);
}

static inline void change_signal_mask(int how, const sigset_t *set, sigset_t *previous) {
    syscall(SYS_rt_sigprocmask, (long)how, set, previous, (long)(_NSIG / 8));
}

static inline void block_all_signals(sigset_t *previous) {
    sigset_t all;
    sigfillset(&all);
    sigemptyset(previous);
    change_signal_mask(SIG_BLOCK, &all, previous);
}
