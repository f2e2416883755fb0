// Every source file of the sampler includes this first, and is empty where there is no sampler.
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
// The fortified wrappers of some functions that the sampler replaces would clash with it.
#undef _FORTIFY_SOURCE
// On a 32-bit CPU files may be large, and times are as the older system calls take them, whatever
// the compiler's default: they are all durations, except in `clock_ns`.
#undef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#undef _TIME_BITS

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__linux__) && defined(__GLIBC__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ &&       \
    (((defined(__x86_64__) || defined(__aarch64__)) && defined(__LP64__)) || defined(__i386__) ||  \
     (defined(__arm__) && defined(__ARM_EABI__)))
#define HAS_SAMPLER 1
#else
#define HAS_SAMPLER 0
#endif

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

// Other models may allocate on first use, which a signal handler must not. Space is scarce.
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
