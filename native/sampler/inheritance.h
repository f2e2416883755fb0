// The environment variables by which the sampler gets into the next program, even if the program
// before it has cleared them. Except for the first three, this may run in a signal handler and
// after vfork, so it allocates nothing.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The options, if the sampler is preloaded and not told to lie idle; else null.
const char *inheritance_request(void);
// The next programs get these options, or with null nothing.
void inheritance_begin(const char *options);
// Puts that into this process's own environment too, for the ways of starting a program that no
// hook sees. Only before `main`.
void inheritance_publish(void);

// Makes the sampler lie idle in all programs that inherit this environment.
void inheritance_cancel(void);

// Whether this process had a recording before exec, and if so its CPU time at the end of that.
bool inheritance_continues(uint64_t *cpu_ns);

// Whether `environment` is ours to change: not if it belongs to a recording inside this one.
bool inheritance_applies(char *const *environment);
bool inheritance_is_intact(char *const *environment);
bool inheritance_library_is_readable(void);

typedef enum { INHERIT_NOTHING, INHERIT_SAMPLER, INHERIT_SAMPLER_AND_CLOCK } Inheritance;

// How many pointers' worth of space `inheritance_build` needs.
size_t inheritance_space(char *const *environment);
// Returns a copy of `environment`, which may be null, built in `space`.
char **inheritance_build(char *const *environment, Inheritance what, char **space);
