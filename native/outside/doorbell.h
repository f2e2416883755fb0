// Tells `jfrtool record` that a statically linked program is about to run, so that it can look for
// it and sample it from outside. `recorder/outside/static.py` is the other side.
// May run in a signal handler, and after vfork.
#pragma once

#include <stdbool.h>

// False if nobody listens in the run that records to `file`.
bool doorbell_ring(const char *file);
