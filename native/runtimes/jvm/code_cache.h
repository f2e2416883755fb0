// The code that the JVM generates, and which methods a place in it belongs to.
//
// The JVM never gives back memory of its code cache, so that is read directly, but any of it may
// be half written or stale. All of this may run in a signal handler.
#pragma once

#include "runtimes/jvm/methods.h"

typedef enum {
    BLOB_METHOD,
    BLOB_INTERPRETER,
    BLOB_ROUTINES, // many stubs in one
    BLOB_UPCALL,   // through which native code calls Java
    BLOB_STUB,
} BlobKind;

typedef struct {
    BlobKind kind;
    NameId name;
    uintptr_t start, end;
    size_t frame_size; // with the return address; zero if it has no fixed one
} Blob;

// A method that is running in a compiled frame, maybe inlined.
typedef struct {
    NameId method;
    uint32_t bytecode_index;
    uint32_t caller; // the scope that it is inlined in, or zero
} Scope;

bool code_cache_contains(const Hotspot *vm, uintptr_t address, size_t size);
bool code_cache_find(MethodReader *reader, uintptr_t pc, Blob *blob);

// The rest is for blobs that are methods.
uintptr_t compiled_method(const Hotspot *vm, const Blob *blob);
uintptr_t compiled_entry(const Hotspot *vm, const Blob *blob);
bool compiled_is_checking_receiver(const Hotspot *vm, const Blob *blob, uintptr_t pc);
// Where the out-of-line stubs begin, which have no frame of their own.
uintptr_t compiled_stubs(const Hotspot *vm, const Blob *blob);
bool compiled_is_optimized(const Hotspot *vm, const Blob *blob);
// A deoptimized frame returns to a handler. Gives the offset in it of the true pc, or else -1.
ptrdiff_t compiled_original_pc_offset(const Hotspot *vm, const Blob *blob, uintptr_t pc);

// The innermost scope at `pc`. For a `pc` of zero, the compiled method itself.
bool compiled_scope_at(MethodReader *reader, const Blob *blob, uintptr_t pc, Scope *scope);
bool compiled_scope_caller(MethodReader *reader, const Blob *blob, Scope *scope);
