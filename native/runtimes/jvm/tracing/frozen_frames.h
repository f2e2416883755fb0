// A virtual thread that has resumed keeps its older frames on the heap, where no walk finds them.
// That is the usual state of a slow call, so for those the JVM is asked.
#pragma once

#include "runtimes/jvm/interface.h"
#include "tracing/tracing.h"

// For the agent's thread.
void frozen_frames_prepare(JNIEnv *jni);
// `tracing_report`, with the whole stack.
void frozen_frames_report(JNIEnv *jni, TracedCall *call);
