#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/seccomp.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#include "engines/perf_alarms.h"
#include "sampler/kernel.h"
#include "unwind/cpu.h"

// Those made by the sampler or by libc for it, beyond what every program needs to load.
static const uint32_t calls[] = {
    SYS_capget,
    SYS_capset,
    SYS_clock_getres,
    CLOCK_CALL,
    SYS_clone,
    SYS_faccessat,
    SYS_fallocate,
    FCNTL_CALL,
    SYS_flock,
    FTRUNCATE_CALL,
    SYS_futex,
    SYS_getdents64,
    SYS_getpid,
    SYS_getppid,
    SYS_gettid,
    SYS_madvise,
    MMAP_CALL,
    SYS_mprotect,
    SYS_munmap,
    SYS_openat,
    SYS_prctl,
    SYS_process_vm_readv,
    SYS_pwrite64,
    SYS_rt_sigaction,
    SYS_rt_sigprocmask,
    SYS_rt_sigreturn,
    SYS_rt_tgsigqueueinfo,
    SYS_sigaltstack,
    SYS_tgkill,
    SYS_timer_create,
    SYS_timer_delete,
    SYS_timer_settime,
    UNLINK_CALL,
    SYS_unlinkat,
    SYS_writev,
    SYS_unshare,
    CLOSE_RANGE_CALL,
    SYS_process_vm_writev,
};

static const uint32_t architecture =
    CPU_ELF_MACHINE | __AUDIT_ARCH_LE | (WORD_SIZE == 8 ? __AUDIT_ARCH_64BIT : 0);

// Those of perf events, which a child makes as well.
static const uint32_t perf_calls[] = {SYS_perf_event_open,   SYS_ioctl, SYS_rt_sigtimedwait,
                                      SYS_rt_tgsigqueueinfo, SYS_uname, SYS_wait4};

static bool is_harmless(uint32_t verdict) {
    uint32_t action = verdict & ~(uint32_t)SECCOMP_RET_DATA;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_LOG;
}

// Follows the filter as far as it looks only at the call's number and the architecture.
static bool spares(const Memory *memory, const struct sock_fprog *filter, uint32_t call) {
    uint32_t value = 0;
    struct sock_filter step;
    for (size_t at = 0; at < filter->len; at++) {
        if (!memory_read(memory, (uintptr_t)(filter->filter + at), &step, sizeof step)) break;
        switch (step.code) {
        case BPF_LD | BPF_W | BPF_ABS:
            if (step.k > offsetof(struct seccomp_data, arch)) return false;
            value = step.k ? architecture : call;
            break;
        case BPF_JMP | BPF_JA:
            at += step.k;
            break;
        case BPF_JMP | BPF_JEQ:
            at += value == step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGT:
            at += value > step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGE:
            at += value >= step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JSET:
            at += value & step.k ? step.jt : step.jf;
            break;
        case BPF_RET:
            return is_harmless(step.k);
        default:
            return false;
        }
    }
    return false;
}

bool seccomp_spares_sampler(uintptr_t address) {
    Memory memory = own_memory(0);
    struct sock_fprog filter;
    if (!memory_read(&memory, address, &filter, sizeof filter)) return false;
    for (size_t index = 0; index < LENGTH(calls); index++)
        if (!spares(&memory, &filter, calls[index])) return false;
    for (size_t index = 0; perf_sources_are_used() && index < LENGTH(perf_calls); index++)
        if (!spares(&memory, &filter, perf_calls[index])) return false;
    return true;
}

#endif
