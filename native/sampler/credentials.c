#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/credentials.h"

#include <linux/capability.h>
#include <linux/securebits.h>
#include <string.h>
#include <sys/prctl.h>

#include "sampler/kernel.h"

typedef struct __user_cap_data_struct Capabilities[_LINUX_CAPABILITY_U32S_3];

static struct {
    Capabilities capabilities;
    long secure_bits;
    atomic_bool is_new;
} offer;

static bool transfer(long call, pid_t tid, Capabilities capabilities) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, tid};
    return syscall(call, &header, capabilities) == 0;
}

static long control(long option, long value) {
    return syscall(SYS_prctl, option, value, 0L, 0L, 0L);
}

bool credentials_offer(pid_t writer) {
    Capabilities own, writers;
    long secure_bits = control(PR_GET_SECUREBITS, 0);
    if (!transfer(SYS_capget, 0, own) || !transfer(SYS_capget, writer, writers)) return false;
    // Another thread's secure bits cannot be read, but are rarely anything but zero.
    if (!secure_bits && !offer.secure_bits && memcmp(own, writers, sizeof own) == 0) return false;
    memcpy(offer.capabilities, own, sizeof own);
    offer.secure_bits = secure_bits;
    offer.is_new = true;
    return true;
}

void credentials_adopt(void) {
    if (!atomic_exchange(&offer.is_new, false)) return;
    if (control(PR_SET_SECUREBITS, offer.secure_bits) != 0)
        control(PR_SET_KEEPCAPS, (offer.secure_bits & SECBIT_KEEP_CAPS) != 0);
    transfer(SYS_capset, 0, offer.capabilities);
}

#endif
