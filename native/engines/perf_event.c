#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/perf_event.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "sampler/kernel.h"
#include "sampler/procfs.h"

int perf_open(const PerfAttributes *attributes, pid_t tid) {
    PerfAttributes sized = *attributes;
    sized.size = sizeof sized;
    long fd = syscall(SYS_perf_event_open, &sized, (long)tid, -1L, -1L, (long)PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

static bool has_seccomp_filter(void) {
    return syscall(SYS_prctl, (long)PR_GET_SECCOMP, 0L, 0L, 0L, 0L) > 0;
}

// A service's filter may kill whoever makes the call, so a child makes it first. The child sends no
// signal at its end, which also hides it from the program's `wait`.
static bool child_survives(const PerfAttributes *attributes) {
    sigset_t mask;
    block_all_signals(&mask);
    long child = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (child == 0) {
        syscall(SYS_prctl, (long)PR_SET_DUMPABLE, 0L, 0L, 0L, 0L);
        perf_open(attributes, 0);
        syscall(SYS_exit_group, 0L);
    }
    int status = -1;
    if (child > 0) syscall(SYS_wait4, child, &status, (long)__WCLONE, NULL);
    change_signal_mask(SIG_SETMASK, &mask, NULL);
    return status == 0;
}

// A large process is slow to copy, so the answer lasts, in forked children too, while the filters
// do.
static bool is_safe_to_open(const PerfAttributes *attributes) {
    static long tried_filters;
    static bool was_safe;
    if (!has_seccomp_filter()) return true;
    long filters = procfs_seccomp_filter_count();
    if (!filters || filters != tried_filters) was_safe = child_survives(attributes);
    tried_filters = filters;
    return was_safe;
}

int perf_try(const PerfAttributes *attributes) {
    PerfAttributes idle = *attributes;
    idle.disabled = true;
    if (!is_safe_to_open(&idle)) return EPERM;
    int fd = perf_open(&idle, 0);
    if (fd >= 0) syscall(SYS_close, (long)fd);
    return fd < 0 ? -fd : 0;
}

static void explain_refusal(const PerfAttributes *attributes, int error, char *text,
                            size_t capacity) {
    char level[16];
    procfs_read_text("/proc/sys/kernel/perf_event_paranoid", level, sizeof level);
    long current = strtol(level, NULL, 10), needed = attributes->exclude_kernel ? 2 : 1;
    if (has_seccomp_filter() && (error != EACCES || current <= needed))
        snprintf(text, capacity,
                 "a seccomp filter denies perf_event_open; in a container, add "
                 "--cap-add PERFMON or allow the call in its profile");
    else if (error == ENOSYS)
        snprintf(text, capacity, "this kernel lacks perf events (CONFIG_PERF_EVENTS)");
    else if (current > needed)
        snprintf(text, capacity,
                 "kernel.perf_event_paranoid is %ld; run `sudo sysctl "
                 "kernel.perf_event_paranoid=%ld`, or record as root",
                 current, needed);
    else
        snprintf(text, capacity, "the system's security policy denies it; record with CAP_PERFMON");
}

void perf_explain(const PerfAttributes *attributes, int error, char *text, size_t capacity) {
    bool is_breakpoint = attributes->type == PERF_TYPE_BREAKPOINT;
    bool is_hardware = attributes->type == PERF_TYPE_HARDWARE ||
                       attributes->type == PERF_TYPE_HW_CACHE || attributes->type == PERF_TYPE_RAW;
    if (error == EACCES || error == EPERM || error == ENOSYS)
        explain_refusal(attributes, error, text, capacity);
    else if (is_hardware && (error == ENOENT || error == EOPNOTSUPP || error == EINVAL))
        snprintf(text, capacity,
                 "the CPU has no such counter; in a virtual machine, enable the virtual PMU");
    else if (is_breakpoint && error == ENOSPC)
        snprintf(text, capacity, "the CPU's debug registers are all in use");
    else if (is_breakpoint && error == EINVAL)
        snprintf(text, capacity,
                 "the CPU cannot watch that: align the address to a length of 1, 2, 4 or 8, and "
                 "choose w, rw or x");
    else
        snprintf(text, capacity, "perf_event_open: %s", strerror(error));
}

int perf_ring_map(PerfRing *ring, int fd, const PerfAttributes *attributes, size_t size) {
    size_t page_size = getauxval(AT_PAGESZ);
    if (size < page_size) size = page_size;
    int access = attributes->write_backward ? PROT_READ : PROT_READ | PROT_WRITE;
    char *start = mmap(NULL, page_size + size, access, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED) return errno;
    *ring = (PerfRing){(void *)start, (void *)(start + page_size), size};
    return 0;
}

void perf_ring_unmap(PerfRing *ring) {
    size_t header_size = (size_t)((const volatile char *)ring->words - (char *)ring->header);
    syscall(SYS_munmap, ring->header, header_size + ring->size);
}

#endif
