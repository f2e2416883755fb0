// How the values of a chunk's types lie in bytes. Python makes it from the chunk's metadata.
#pragma once

#include "decoder/binding.h"
#include "decoder/cursor.h"
#include "decoder/tables.h"

// How deep structs may lie inside structs. Real recordings reach 3. Skipping enforces that, but it
// does not enter a struct of varints. So what can be skipped can be read at one level more.
enum { MAX_NESTING = 32, MAX_READ_NESTING = MAX_NESTING + 1 };

typedef enum {
    // These four are varints, as a pool reference is.
    KIND_CHAR,
    KIND_SHORT,
    KIND_INT,
    KIND_LONG,
    KIND_BOOLEAN,
    KIND_BYTE,
    KIND_FLOAT,
    KIND_DOUBLE,
    KIND_STRING,
    KIND_STRUCT,
    KIND_UNDECLARED,
} Kind;

typedef enum { TICKS_NONE, TICKS_INSTANT, TICKS_SPAN } Ticks;

enum { STRING_NULL, STRING_EMPTY, STRING_POOLED, STRING_UTF8, STRING_UTF16, STRING_LATIN1 };

typedef struct Type Type;

typedef struct {
    const char *name;
    const Type *type;
    bool pooled;
    bool array;
    bool is_varint; // the whole field is one varint
    Ticks ticks;
} Field;

struct Type {
    uint32_t index; // in the layout
    Kind kind;
    Field *fields;
    int field_count;
    int text_field;   // the field that names a value of this type, or -1
    uint32_t varints; // if not 0, a value is that many varints and nothing else
};

typedef struct {
    PyObject ob_base;
    PyObject *description; // owns the names
    Type *types;           // and one more, which stands for every undeclared type
    uint32_t type_count;
    int most_fields;
    const Type *string_type;
    IdMap index_of_id;
} Layout;

extern PyType_Spec layout_spec;

static inline const Type *layout_type_of_id(const Layout *layout, uint64_t id) {
    uint32_t index = idmap_get(&layout->index_of_id, id);
    return index == ABSENT ? NULL : &layout->types[index];
}

// The same, raising KeyError.
const Type *layout_require_type(const Layout *layout, uint64_t id);

// The position of the field with that name, or -1.
int type_position(const Type *type, const char *name);

void skip_string(Cursor *cursor);
void skip_field(Cursor *cursor, const Field *field, int depth);
void skip_value(Cursor *cursor, const Type *type, int depth);

// A struct's field, found but not yet interpreted.
typedef struct {
    const uint8_t *start;
    uint64_t varint; // where the field is one
} Slot;

static inline void read_slots(Cursor *cursor, const Type *type, Slot *slots) {
    for (int at = 0; at < type->field_count; at++) {
        slots[at].start = cursor->at;
        if (type->fields[at].is_varint)
            slots[at].varint = cursor_varint(cursor);
        else
            skip_field(cursor, &type->fields[at], 1);
    }
}

// 0 for the position -1.
static inline uint64_t varint_at(const Slot *slots, int position) {
    return position < 0 ? 0 : slots[position].varint;
}

// An integer at its own width, sign extended.
static inline int64_t narrow_integer(Kind kind, uint64_t varint) {
    switch (kind) {
    case KIND_CHAR:
        return (uint16_t)varint;
    case KIND_SHORT:
        return (int16_t)varint;
    case KIND_INT:
        return (int32_t)varint;
    default:
        return (int64_t)varint;
    }
}

double read_floating(Cursor *cursor, Kind kind);
