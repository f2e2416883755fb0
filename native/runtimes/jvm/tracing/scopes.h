// Groups a method's instructions by what its exit code would pass on if the call ended there.
#pragma once

#include "runtimes/jvm/tracing/method_code.h"

enum { MOST_VARIABLES = 64 };

// It is compared as bytes.
typedef struct {
    uint16_t slot, kind;
    uint32_t label; // a constant
} Variable;

typedef struct {
    bool is_this_unbuilt;
    size_t count;
    Variable variables[MOST_VARIABLES]; // by slot
} Scope;

typedef struct {
    Scope *all;
    size_t count;
    // By offset, counted from one. Zero where the verifier allows no handler, and in dead code.
    uint16_t *numbers;
    bool lacks_variables; // some scope has too many
} Scopes;

// Free them in either case.
bool scopes_find(Scopes *scopes, const MethodCode *method, bool has_variables);
void scopes_free(Scopes *scopes);
