// Numbers with units, such as `1.5s` and `512k`. May run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum { AMOUNT_COUNT, AMOUNT_TIME, AMOUNT_SIZE, AMOUNT_YES_OR_NO } AmountKind;

// Gives nanoseconds for a time and bytes for a size, which is also what a bare number means.
bool amount_parse(const char *text, AmountKind kind, uint64_t *amount);
// What `amount_parse` takes, for a message.
const char *amount_form(AmountKind kind);
