// Judges a seccomp filter before the program installs it. May run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// True only if the `struct sock_fprog` at `address` is sure to answer each of the sampler's system
// calls with a result or an error, never with a signal.
bool seccomp_spares_sampler(uintptr_t address);
