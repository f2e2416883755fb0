// The table of engines, and those of them that a session uses. See `Engine` for the rules.
#pragma once

#include "engines/engine.h"

// Stores the hooks that these options need, and returns how many lists that is.
size_t engines_hooks(const Options *options, HookList lists[MOST_EVENTS]);

void engines_start(const Options *options);
void engines_stop(void);
void engines_forget(void);
void engines_gather(Recording *recording, bool is_ending);
