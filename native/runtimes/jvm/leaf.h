// Starts a run of Java frames from wherever a thread was caught: in a prologue or an epilogue, in
// a stub or an adapter, or in a call that left no anchor.
//
// The instructions around the pc and the registers say where the caller should be. A guess counts
// only if it gives a return address, and every frame from there on checks out as well. If none
// does, the stack is searched for such an address. May run in a signal handler.
#pragma once

#include "runtimes/jvm/java_frames.h"

// Starts at the walker's registers; `anchor` is the thread's. A broken run ends with a mark for its
// cause.
RunEnd leaf_add_run(JavaWalk *walk, Position anchor);
