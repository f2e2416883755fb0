// The agent's thread, which alone asks things of the JVM: it turns events on and off, and keeps the
// threads' names up to date. Others only leave it wishes, and never wait for it without a limit,
// since a safepoint, a debugger or the JVM's exit can hold it. Not for signal handlers.
#pragma once

#include "runtimes/jvm/interface.h"
#include "runtimes/jvm/java_stack.h"

// An interval of zero turns its event off.
typedef struct {
    bool is_recording;
    uint64_t allocation_interval, live_interval, lock_interval_ns;
} Wishes;

// What the agent's parts share. It is filled in before any of them runs, and never changes again.
typedef struct {
    Jvm *jvm;
    jvmtiEnv *jvmti;
    jclass thread_class;
    jfieldID thread_address, thread_id;
    uintptr_t jni_offset; // of a thread's JNIEnv in its JavaThread
} Agent;

extern Agent agent;

// The first call starts the thread, as soon as the JVM is ready for that.
void agent_begin(Jvm *jvm, const Wishes *wishes);
// For a JVM that is ready, but will not say so until its creator has got it back.
void agent_introduce(JavaVM *java_vm);
// Takes no lock, and does not wait.
void agent_end(void);
// Returns once it has done what was wished and has looked around, or after `patience_ns`.
void agent_await(uint64_t patience_ns);
