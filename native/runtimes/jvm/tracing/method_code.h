// A method as its class file has it, and the types that the verifier gives to its slots.
#pragma once

#include "runtimes/jvm/tracing/constants.h"

enum {
    ACCESS_PUBLIC = 0x1,
    ACCESS_PRIVATE = 0x2,
    ACCESS_STATIC = 0x8,
    ACCESS_FINAL = 0x10,
    ACCESS_BRIDGE = 0x40,
    ACCESS_NATIVE = 0x100,
    ACCESS_ABSTRACT = 0x400,
    ACCESS_SYNTHETIC = 0x1000,
};

#define CLASS_MAGIC UINT32_C(0xcafebabe)

enum { FIRST_VERSION_WITH_FRAMES = 50 };

typedef struct {
    Constants constants;
    unsigned version;
    size_t this_class;
} ClassFile;

typedef struct {
    ClassFile *owner;
    unsigned access;
    Member member;
    size_t max_stack, max_locals;
    Slice instructions;
    Slice handlers;   // without their count
    Slice attributes; // of the code, likewise
} MethodCode;

typedef struct {
    size_t name_index;
    Slice name, body;
} Attribute;

static inline Attribute take_attribute(Slice *from, const Constants *constants) {
    size_t index = take_number(from, 2);
    return (Attribute){index, constants_text(constants, index), take(from, take_number(from, 4))};
}

// Takes a count and as many attributes, and returns the latter.
static inline Slice take_attributes(Slice *from, const Constants *constants) {
    size_t count = take_number(from, 2);
    Slice start = *from;
    while (count-- && !from->has_failed) take_attribute(from, constants);
    return slice_between(start, *from);
}

typedef struct {
    size_t start, end, target, caught;
} Handler;

static inline Handler take_handler(Slice *from) {
    size_t start = take_number(from, 2), end = take_number(from, 2), target = take_number(from, 2);
    return (Handler){start, end, target, take_number(from, 2)};
}

// Numbered as in a StackMapTable. The second half of a long or a double is unusable.
typedef enum {
    KIND_UNUSABLE,
    KIND_INT,
    KIND_FLOAT,
    KIND_DOUBLE,
    KIND_LONG,
    KIND_NULL,
    KIND_UNBUILT_THIS,
    KIND_OBJECT,
    KIND_UNBUILT,
} SlotKind;

typedef struct {
    uint16_t kind;
    uint16_t detail; // an object's class, or where an unbuilt one's `new` is
} SlotType;

static inline size_t kind_width(SlotKind kind) {
    return kind == KIND_LONG || kind == KIND_DOUBLE ? 2 : 1;
}

static inline SlotKind kind_of(Slice descriptor) {
    unsigned letter = take_number(&descriptor, 1);
    if (letter == 'L' || letter == '[') return KIND_OBJECT;
    if (letter == 'J') return KIND_LONG;
    if (letter == 'D') return KIND_DOUBLE;
    if (letter == 'F') return KIND_FLOAT;
    return letter && strchr("ZBCSI", (int)letter) ? KIND_INT : KIND_UNUSABLE;
}

// One type from a list of descriptors.
static inline Slice take_descriptor(Slice *from) {
    Slice start = *from;
    unsigned letter;
    while ((letter = take_number(from, 1)) == '[') continue;
    while (letter == 'L' && take_number(from, 1) != ';' && !from->has_failed) continue;
    return slice_between(start, *from);
}

// Leaves the result's type in `descriptor`.
static inline Slice take_parameters(Slice *descriptor) {
    take(descriptor, 1);
    Slice start = *descriptor;
    while (descriptor->size && *descriptor->at != ')') take_descriptor(descriptor);
    Slice parameters = slice_between(start, *descriptor);
    take(descriptor, 1);
    return parameters;
}
