// Why something could not be done, in words for the user. Not for signal handlers.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
    int code; // an errno; zero while nothing has failed
    char message[512];
} Failure;

// Returns false, for the caller to pass on.
__attribute__((format(printf, 3, 4))) static inline bool fail(Failure *failure, int code,
                                                              const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->message, sizeof failure->message, format, arguments);
    va_end(arguments);
    failure->code = code;
    return false;
}
