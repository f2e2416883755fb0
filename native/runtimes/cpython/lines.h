// Decodes a code object's table of lines. May run in a signal handler.
#pragma once

#include "runtimes/cpython/objects.h"

// `instruction` counts two-byte units. Zero if it has no line.
uint32_t find_line(const Reader *reader, uintptr_t table, int32_t first_line, intptr_t instruction);
