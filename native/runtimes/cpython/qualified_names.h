// In 3.10 a frame knows only its code, and code only its plain name. The qualified one is looked
// for in the objects around the frame. May run in a signal handler.
#pragma once

#include "runtimes/cpython/objects.h"

// `name` holds the plain name, and keeps it if no other is found. Returns the new length.
size_t qualify_name(Reader *reader, uintptr_t frame, char *name, size_t capacity);
