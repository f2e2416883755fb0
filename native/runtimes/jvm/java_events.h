// Events about an object, in a thread that the JVM has called out of. Not for signal handlers.
#pragma once

#include "runtimes/jvm/interface.h"
#include "sampler/collector.h"

// Takes the thread's Java frames and the name of `type`. If it returns true, submit or abandon
// before any call into the JVM, which could hold the thread and its lane for good.
bool java_event_capture(Capture *capture, const Sample *event, JNIEnv *jni, jclass type);
