// Puts a function of the agent's in front of one of the JDK's native methods, for good.
// For the agent's thread.
#pragma once

#include "runtimes/jvm/interface.h"

// `*original` is set before the first call can come. Does nothing if it is set already.
bool natives_intercept(JNIEnv *jni, jclass type, const char *name, const char *descriptor,
                       AnyFunction replacement, AnyFunction *original);

// For a method of the boot loader's that has no function yet. It may leave an exception.
bool natives_bind(JNIEnv *jni, jclass type, const char *name, const char *descriptor,
                  AnyFunction function);
