// The names and line tables of Java methods, and the names of stubs. A walk copies them when it
// first meets them, so they outlast the unloading of their classes. All of this may run in a signal
// handler.
#pragma once

#include "runtimes/jvm/hotspot.h"
#include "runtimes/jvm/memo.h"
#include "writer/namer.h"

// Stands for one set of names and lines for as long as the process lives. Zero is none.
typedef uint32_t NameId;

enum { NAME_SLOTS = 1 << 19, NAME_BYTES = 96 << 20 };

// Set `vm` in zeroed memory.
typedef struct {
    Memo memo;
    const Hotspot *vm;
    atomic_uintptr_t unloaded_classes; // the address of the JVM's count of them, if it has one
    atomic_size_t used;
    _Atomic uint32_t last_count;
    atomic_bool is_full;
    _Atomic NameId by_content[NAME_SLOTS];
    _Alignas(8) uint8_t bytes[NAME_BYTES];
} Methods;

// Working space for one walk.
typedef struct {
    Methods *methods;
    uint32_t era; // zero until it is needed; a method may take another's address in a new one
    // The method at hand is running on the calling thread, so the JVM cannot free what describes
    // it. That is then read in place, though still probed first.
    bool is_held;
    // What `code_cache_find` has found in this walk.
    struct {
        Range code;
        NameId name;
    } interpreter;
    struct {
        uintptr_t text;
        NameId id;
        unsigned kind;
    } named;
    View held_memory;
    _Alignas(8) uint8_t header[256], entry[28 << 10];
} MethodReader;

void methods_begin_reading(MethodReader *reader, Methods *methods);
bool methods_copy(MethodReader *reader, uintptr_t address, void *out, size_t size);

typedef struct {
    NameId id;
    uintptr_t code; // its bytecodes
    size_t code_size;
} Method;

// False if there is no method at `address`. `bytecode` points into its code, or is zero.
bool methods_identify(MethodReader *reader, uintptr_t address, uintptr_t bytecode, Method *method);
// For the C string at `address`, which must never change.
NameId methods_name_stub(MethodReader *reader, uintptr_t address);
NameId methods_intern_text(MethodReader *reader, const char *text);

// The name alone, as of a stub.
const char *methods_text(const Methods *methods, NameId id);
// Fills in the names, the modifiers, and the line for `name->bytecode_index`.
void methods_describe(const Methods *methods, NameId id, FrameName *name);
