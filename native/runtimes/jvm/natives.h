// Puts a function of the agent's in front of one of the JDK's native methods, for good.
// For the agent's thread.
#pragma once

#include "runtimes/jvm/interface.h"

// `*original` is set before the first call can come. Does nothing if it is set already.
bool natives_intercept(JNIEnv *jni, jclass type, const char *name, const char *descriptor,
                       AnyFunction replacement, AnyFunction *original);
