// Rewrites the records of a format 0.9 chunk in the modern encoding, by a plan that Python makes.
// `legacy_plan.py` describes the plan, and has the same enumerations.
#pragma once

#include "decoder/chunk.h"

typedef enum {
    DATA_BOOLEAN,
    DATA_I8,
    DATA_U8,
    DATA_I16,
    DATA_U16,
    DATA_I32,
    DATA_U32,
    DATA_I64,
    DATA_U64,
    DATA_FLOAT,
    DATA_DOUBLE,
    DATA_UTF8,
    DATA_UTF16,
    DATA_STRUCT,
} DataType;

// An old field.
typedef struct {
    DataType type;
    int is_array;
    int target; // a struct's shape, an integer's pool, or -1
} Source;

typedef enum {
    STEP_COPY,
    STEP_LITERAL,
    STEP_DURATION,
    STEP_AS_TEXT,
    STEP_OLD_KEY,
    STEP_NEW_KEY,
    STEP_FROM_ALIAS,
} Action;

// A new field.
typedef struct {
    Action action;
    int argument;
    const char *literal;
    Py_ssize_t literal_size;
} Step;

typedef struct {
    Buffer sources; // of Source
    Buffer steps;   // of Step
} Shape;

// One definition of a key. A key can be defined again in each checkpoint.
typedef struct {
    uint64_t key;
    int64_t ticks;
    const uint8_t *value;
    uint64_t old_key; // differs from `key` in a list of aliases
} Definition;

typedef struct {
    DataType key_type;
    int shape;
    int alias_of;       // if not -1, an entry stands for what its first field is in this pool
    Buffer definitions; // by key, then ticks. An entry's new key is its position plus one.
    Buffer aliases;     // the entries that stand for this pool's, by the key that they lead to
} OldPool;

// A kind of event or a pool, as it is written.
typedef struct {
    uint64_t type_id;
    int shape;
    int source; // the old event's id, or the pool's position
} Target;

typedef struct {
    Cursor records;
    Buffer shapes, pools; // of Shape and OldPool
    Buffer new_events;    // of Target, in order of `source`
    Buffer new_pools;     // of Target
    IdMap pool_of_id, first_new_event;
    Column landmarks; // offsets where a record is known to begin, ascending

    Buffer starts; // a stack of the field positions of the structs being rewritten
    Malformed malformed;
    bool out_of_memory;
} Translator;

void translate_records(Translator *translator, Buffer *events, Buffer *checkpoint);

PyObject *translate_legacy(PyObject *module, PyObject *args);
