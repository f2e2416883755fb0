#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/lone_fork.h"

#include <errno.h>

#include "sampler/kernel.h"
#include "sampler/patch.h"
#include "sampler/procfs.h"
#include "sampler/writer_thread.h"

// A handler runs with its own signal blocked.
static bool may_be_in_handler(void) {
    sigset_t mask;
    sigemptyset(&mask);
    change_signal_mask(SIG_BLOCK, NULL, &mask);
    for (int signal = 1; signal < _NSIG; signal++)
        if (sigismember(&mask, signal) == 1) return true;
    return false;
}

// From glibc 2.36 on, fork goes by this flag. The writer holds none of the locks that it then
// skips.
pid_t fork_as_if_alone(pid_t (*fork)(void)) {
    int saved_errno = errno;
    volatile char *is_alone = NULL;
    if (may_be_in_handler() && procfs_thread_count() == 1U + writer_thread_is_running())
        is_alone = patch_libc_variable("__libc_single_threaded");
    errno = saved_errno;
    if (!is_alone || *is_alone) return fork();
    *is_alone = true;
    pid_t pid = fork();
    *is_alone = false;
    return pid;
}

#endif
