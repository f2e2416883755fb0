// Every source file of the sampler includes this first, and is empty where there is no sampler.
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
// The fortified wrappers of some functions that the sampler replaces would clash with it.
#undef _FORTIFY_SOURCE

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__linux__) && defined(__GLIBC__) && defined(__x86_64__) && defined(__LP64__)
#define HAS_SAMPLER 1
#else
#define HAS_SAMPLER 0
#endif

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

// Other models may allocate on first use, which a signal handler must not. Space is scarce.
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
