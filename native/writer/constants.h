// Gives threads, stacks and classes their ids, and puts each into the pools of a chunk that uses
// it. Not for signal handlers.
#pragma once

#include "writer/recording.h"

// The constants that every chunk has.
void constants_begin_chunk(Recording *recording);

uint32_t intern_thread(Recording *recording, const Sample *sample);
uint32_t intern_stack(Recording *recording, const Sample *sample, const Frame *frames);
// A class of a language runtime.
uint32_t intern_named_class(Recording *recording, const char *name);
uint32_t intern_named_method(Recording *recording, const FrameName *name);
