// Python's values as short text. It only reads memory, so none of the program's code runs: it knows
// the built-in types, and shows any other object by its class and address. Not for signal handlers.
#pragma once

#include "runtimes/cpython/objects.h"
#include "tracing/variables.h"

// With its module, unless it is built in.
void name_type(Reader *reader, uintptr_t type, char name[VARIABLE_NAME_SIZE]);
// Whether the type is the interpreter's own of that name.
bool is_builtin_type(const Reader *reader, uintptr_t type, const char *name);

void add_variable(Reader *reader, Variables *variables, bool is_argument, uintptr_t name,
                  uintptr_t value);
