// Where anonymous mappings start, sampled or not, since mremap does not say what it moves. With
// tens of thousands of them, some are forgotten. Takes no lock, and may run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stdint.h>

void anonymous_add(uintptr_t start);
// Returns whether it was there.
bool anonymous_remove(uintptr_t start);
void anonymous_clear(void);
