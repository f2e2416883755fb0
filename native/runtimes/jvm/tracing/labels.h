// The texts by which rewritten code says which method or variable it means. It holds only their
// keys: a string constant is made when it is first used, which fails if the heap is full just then.
// Any thread may call these.
#pragma once

#include "runtimes/jvm/tracing/constants.h"

// In UTF-8. The prefix is a method's class, or a variable's role.
typedef struct {
    const char *prefix, *name, *descriptor;
} Label;

// Adds the key as a long, and returns its index as `constants_add_long` does. The same texts always
// get the same key, and are kept once and for good.
size_t labels_add(Constants *constants, Slice prefix, Member member);
// Null for a key that another copy of this library gave out.
const Label *labels_find(uint64_t key);
