// The table of engines, and those of them that a session uses. See `Engine` for the rules.
#pragma once

#include "engines/engine.h"
#include "runtimes/cpython/hooks/hooks.h"

enum { MOST_ENGINE_HOOK_LISTS = MOST_EVENTS + MOST_PYTHON_HOOK_LISTS + 1 };

// Stores the hooks that these options need, and returns how many lists that is.
size_t engines_hooks(const Options *options, HookList lists[MOST_ENGINE_HOOK_LISTS]);

// False if an event is unknown, or is one that this machine lacks or denies.
bool engines_check(const Options *options, Failure *failure);
void engines_start(const Options *options);
void engines_stop(void);
void engines_forget(void);
void engines_gather(Recording *recording, bool is_ending);
void engines_follow_up(Recording *recording);
uint64_t engines_tick(void);

// An empty list, for a new recording.
const Settings *engines_new_settings(void);
// For an engine's `start`: a setting about its events of `type`. Other readers ignore the type, and
// take "event" and "interval" to be about `jdk.ExecutionSample`, so the rest need other names.
void engines_describe(unsigned type, const char *name, const char *value);
void engines_describe_number(unsigned type, const char *name, uint64_t value);
