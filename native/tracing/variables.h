// A frame's variables as text, on their way to the writer. May run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// In bytes, with the terminator. Longer texts are cut, and end in `...`.
enum { VARIABLE_NAME_SIZE = 128, VARIABLE_VALUE_SIZE = 104 };

// Each variable is one of these marks, and then its name, type and value with their terminators.
enum { MARK_ARGUMENT = 'a', MARK_LOCAL = 'l' };

typedef struct {
    uint32_t size;
    uint32_t omitted; // for lack of room
    char text[6 << 10];
} Variables;

static inline void variables_clear(Variables *variables) {
    variables->size = variables->omitted = 0;
}

// The texts are UTF-8. Arguments come first, in their order.
void variables_add(Variables *variables, bool is_argument, const char *name, const char *type,
                   const char *value);
// Those that were added since `size` was this are no arguments after all.
void variables_make_local(Variables *variables, size_t size);
