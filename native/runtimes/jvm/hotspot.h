// Where a HotSpot JVM keeps things. It exports tables of its own offsets for debuggers, so nothing
// here is fixed to one build. Only the inline functions may run in a signal
// handler.
#pragma once

#include <dlfcn.h>

#include "unwind/memory.h"

// Before glibc 2.34 they are in a library of their own, which is there if a JVM is.
#pragma weak dlopen
#pragma weak dlsym
#pragma weak dladdr

// Offsets of fields, sizes of types and, where it says so, addresses of variables.
typedef struct {
    struct {
        uintptr_t only_heap, heaps, call_stub_return, thread_count, release, counters;
        uintptr_t flags, flag_count;
    } address_of;
    struct {
        uintptr_t length, items;
    } array;
    struct {
        uintptr_t memory, segment_map, segment_shift, low, high, block_is_used, block_size;
    } heap;
    struct {
        uintptr_t name, size, frame_words, code, code_offset;
        uintptr_t data_offset, mutable_data, relocation_size;
    } blob;
    struct {
        uintptr_t method, id, level, entry_bci, entry, entry_offset, osr_entry, stubs_offset;
        uintptr_t deopt_handler, deopt_offset, handle_deopt_handler, handle_deopt_offset;
        uintptr_t original_pc_offset, immutable_data, sites_offset, sites_end_offset;
        uintptr_t scopes, scopes_offset, metadata_offset;
    } nmethod;
    struct {
        uintptr_t pc_offset, scope_offset, size;
    } site;
    struct {
        uintptr_t body, modifiers, size;
    } method;
    struct {
        uintptr_t pool, words, flags, code_size, name_index, descriptor_index, size;
    } body;
    struct {
        uintptr_t holder, length, size, class_name, symbol_length, symbol_text;
    } pool;
    struct {
        uintptr_t anchor, deoptimized_frames, os_thread, tid;
    } thread;
    struct {
        uintptr_t sp, pc, fp, in_call_wrapper;
    } anchor;
    struct {
        uintptr_t name, value, origin, size;
    } flag;
    struct {
        uintptr_t first, count, length, name, value;
    } counter;
    bool is_jdk8;
    bool numbers_avoid_zero; // in compressed streams, from JDK 20 on
    void *library;
    uintptr_t image;           // where the library starts
    Range text, unwind_tables; // the segments that hold those
    Memory memory;
} Hotspot;

// Whether the process has loaded a JVM, and if so keeps it loaded.
bool hotspot_find(Hotspot *vm);
// Returns null, or the name of something that this JVM does not describe.
const char *hotspot_read_layout(Hotspot *vm);

// Null unless the flag exists and is as the user left it.
bool *hotspot_unset_flag(const Hotspot *vm, const char *name);
bool hotspot_is_flag_on(const Hotspot *vm, const char *name);
// The address of a 64-bit performance counter, or zero.
uintptr_t hotspot_counter(const Hotspot *vm, const char *name);

// Which fields exist depends on the release.
static inline bool hotspot_knows(uintptr_t place) {
    return place != UINTPTR_MAX;
}

// Older releases have it only once the JVM has been created.
static inline int hotspot_release(const Hotspot *vm) {
    return vm->is_jdk8 ? 8 : *(const volatile int32_t *)vm->address_of.release;
}

// Zero if it is unreadable.
static inline uintptr_t hotspot_read_word(const Hotspot *vm, uintptr_t address) {
    uintptr_t word;
    return memory_read(&vm->memory, address, &word, sizeof word) ? word : 0;
}

// For memory that cannot go away, and for copies.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define FIELD(type, base, offset) (*(const volatile type *)((uintptr_t)(base) + (offset)))
