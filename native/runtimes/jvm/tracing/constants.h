// A class's constant pool: the entries that it came with, which keep their numbers, and new ones.
#pragma once

#include "runtimes/jvm/tracing/bytes.h"

enum {
    CONSTANT_TEXT = 1,
    CONSTANT_INT = 3,
    CONSTANT_FLOAT,
    CONSTANT_LONG,
    CONSTANT_DOUBLE,
    CONSTANT_CLASS,
    CONSTANT_STRING,
    CONSTANT_FIELD,
    CONSTANT_METHOD,
    CONSTANT_INTERFACE_METHOD,
    CONSTANT_NAME_AND_TYPE,
    CONSTANT_METHOD_HANDLE = 15,
    CONSTANT_METHOD_TYPE,
    CONSTANT_DYNAMIC,
    CONSTANT_CALL_SITE,
    CONSTANT_MODULE,
    CONSTANT_PACKAGE,
};

// For a new class, set `count` to one.
typedef struct {
    Slice given, *entries;
    size_t given_count, count;
    Output added;
} Constants;

bool constants_take(Constants *constants, Slice *file);
void constants_put(const Constants *constants, Output *output);
void constants_free(Constants *constants);

// These know only the given entries. A wrong index gives zero, or a slice that has failed.
unsigned constants_tag(const Constants *constants, size_t index);
Slice constants_text(const Constants *constants, size_t index);
Slice constants_class_name(const Constants *constants, size_t index);

typedef struct {
    Slice name, descriptor;
} Member;

// Of a field, a method, a call site or a dynamic constant.
Member constants_member(const Constants *constants, size_t index);

// Each returns an index, which is too large for two bytes once the pool is full.
size_t constants_add_text(Constants *constants, Slice text);
size_t constants_add_class(Constants *constants, Slice name);
size_t constants_add_long(Constants *constants, uint64_t number);
size_t constants_add_method(Constants *constants, const char *owner, const char *name,
                            const char *descriptor);
