// Copies many small pieces of the target at once. May run in a signal handler.
#pragma once

#include <sys/uio.h>

#include "unwind/memory.h"

enum { MOST_PIECES = 64 };

// Whether it has worked before. A sandbox may kill a program for trying, so only Python's walks do.
bool scatter_is_allowed(void);

// As much as one system call can copy, which is nothing from another process. Returns its size.
size_t scatter_at_once(const Memory *memory, const struct iovec *pieces, size_t count,
                       uint8_t *out);

// Puts the pieces one after the other. One that is unreadable comes out as zeros.
void scatter_read(const Memory *memory, const struct iovec *pieces, size_t count, uint8_t *out);
