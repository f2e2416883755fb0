// What the sampler changes in a process that runs CPython. Not for signal handlers.
#pragma once

#include "sampler/options.h"
#include "sampler/patch.h"

enum { MOST_PYTHON_HOOK_LISTS = 3 };

// Stores the hooks that these options need, and returns how many lists that is.
size_t python_hook_lists(const Options *options, HookList lists[MOST_PYTHON_HOOK_LISTS]);

// After the engines have started, and after they have stopped.
void python_hooks_start(void);
void python_hooks_stop(void);
// In a forked child.
void python_hooks_forget(void);

extern const HookList python_fork_hooks, python_lock_hooks;
