// The libc functions that the sampler stands in front of. Each hook may run wherever its function
// may, signal handlers and vforked children included, and only passes the call on while the
// process has no session. The sampler itself calls these functions through their `real_` pointers.
#pragma once

#include <pthread.h>
#include <signal.h>

#include "engines/engines.h"
#include "sampler/patch.h"

// Declares `real_NAME`, and checks that `hook_NAME` has the function's type.
#define DECLARE_HOOK(name) static __typeof__(name) hook_##name, *real_##name
#define HOOK_BESIDE(companion, text, name)                                                         \
    { text, (void (*)(void))hook_##name, (void *)&real_##name, companion }
#define HOOK_AS(text, name) HOOK_BESIDE(NULL, text, name)
#define HOOK(name) HOOK_AS(#name, name)

extern __typeof__(pthread_create) *real_pthread_create;
extern __typeof__(sigaction) *real_sigaction;

extern const HookList thread_hooks, signal_hooks, process_hooks, exec_hooks, sandbox_hooks,
    identity_hooks;

static inline bool hooks_install(const Options *options) {
    enum { ALWAYS = 6 };
    HookList lists[ALWAYS + MOST_ENGINE_HOOK_LISTS] = {thread_hooks, signal_hooks,  process_hooks,
                                                       exec_hooks,   sandbox_hooks, identity_hooks};
    return patch_apply(lists, ALWAYS + engines_hooks(options, lists + ALWAYS));
}

static inline void hooks_remove(void) {
    patch_revert();
}
