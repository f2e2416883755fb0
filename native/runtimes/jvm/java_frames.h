// Walks one run of frames in generated code, from its leaf to the native code that called into
// Java. May run in a signal handler.
#pragma once

#include "runtimes/jvm/code_cache.h"
#include "runtimes/jvm/java_stack.h"

// A Java frame has its type in `module`, its bytecode index in `offset` and its `NameId` in
// `function`. With this type instead, `function` is a `JavaMark`.
enum { JAVA_MARK = 0x100 };

typedef enum {
    MARK_DEOPTIMIZING,
    MARK_FROZEN_FRAMES,
    MARK_UNKNOWN_CALLER,
    MARK_UNKNOWN_CODE,
    MARK_BAD_FRAME,
} JavaMark;

typedef struct {
    Jvm *jvm;
    Stack *stack;
    bool is_own_stack;
    // The results of a run that reached its end:
    Position native_caller;
    Position next_anchor; // where the next run starts; zero if that is not known
    bool is_outermost;
    unsigned steps; // frames that the latest attempt got past
    MethodReader reader;
} JavaWalk;

typedef enum { RUN_COMPLETE, RUN_TOO_DEEP, RUN_BROKEN } RunEnd;

// From a frame that is at a call. A broken run leaves the frames that it got past.
RunEnd java_frames_add(JavaWalk *walk, Position position);

// The pieces of it, for whoever must guess at the first step. False if they add nothing.
bool java_frames_add_mark(JavaWalk *walk, JavaMark mark);
bool java_frames_add_stub(JavaWalk *walk, const Blob *blob, uintptr_t pc);
// A `pc` of zero stands for the method's entry.
bool java_frames_add_compiled(JavaWalk *walk, const Blob *blob, uintptr_t pc);
// `bytecode` is a better guess than the frame's own, or zero.
bool java_frames_add_interpreted(JavaWalk *walk, Position *position, uintptr_t bytecode);
bool java_frames_add_entered(JavaWalk *walk, uintptr_t method);

bool java_frames_follows_call(const JavaWalk *walk, uintptr_t pc);
// The caller of a frame whose return address is in the word at `slot`, below which is its fp.
Position java_frames_caller_at(JavaWalk *walk, uintptr_t slot);
// Zero if it is unreadable.
uintptr_t java_frames_word(JavaWalk *walk, uintptr_t base, ptrdiff_t slot);
// Zero if the thread has left no Java frame behind.
Position java_frames_anchor(const Hotspot *vm, View *view, uintptr_t address);
