// A process image's recording. The first image of a run creates FILE, and each later one
// FILE.parts/PID-TICKS.jfr. For the writer thread, except where noted. Functions return zero or an
// errno.
#pragma once

#include "sampler/options.h"

// Bytes of a recording that stand for locks. Whoever writes the file holds the first. Whoever moves
// its chunks holds the second, and whoever reads the file keeps them still with a shared lock.
enum { WRITER_BYTE, LAYOUT_BYTE };

// ECANCELED if only the first image may record, and this is another.
int output_open(const Options *options, bool may_be_part);
// The program's thread may call this after fork, or when there is no writer.
void output_close(void);

// The descriptor, reopened or created again if need be; else -1 and errno.
int output_descriptor(void);
bool output_is_part(void);
void output_delete(void);

// The copy appears whole or not at all.
bool output_copy(const char *path, Failure *failure);
