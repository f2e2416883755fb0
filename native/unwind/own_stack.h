// May run in a signal handler.
#pragma once

#include "unwind/memory.h"

// The stack that the calling thread was started on, which stays mapped while the thread lives,
// even as it runs on another. Parts of it may be unreadable. `own` is this process's memory.
Range own_stack(const Memory *own);
