// Puts a JVM thread's stack together: native frames by the walker, and Java frames from HotSpot's
// own structures. It calls nothing in the JVM, so it needs no safepoint, and works on any thread
// and for any blocked one. May run in a signal handler.
#pragma once

#include "runtimes/jvm/java_threads.h"
#include "runtimes/jvm/machine.h"
#include "runtimes/jvm/methods.h"
#include "runtimes/runtime.h"

enum { MOST_ROUTINES = 2048 };

// One of the JVM's hand-written stubs, such as `jbyte_arraycopy`.
typedef struct {
    uintptr_t start, end;
    NameId name;
} Routine;

// All that is known of the process's JVM. It is never freed, since the JVM can call at any time.
typedef struct {
    Runtime runtime;
    Hotspot vm;
    JavaThread named_thread; // the writer's
    atomic_size_t routine_count;
    Routine routines[MOST_ROUTINES];
    JavaThreads threads;
    Methods methods;
} Jvm;

// Sets up `runtime`, `threads` and `methods`, once `vm` is there.
void java_stack_prepare(Jvm *jvm);

// For a thread that the JVM has called out of: sets the registers to its latest Java frame.
void java_stack_find_top(const Jvm *jvm, uintptr_t thread, Registers *registers);
