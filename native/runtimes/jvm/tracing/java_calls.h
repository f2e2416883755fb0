// The native methods of the tracer's class, which make a report of a call that passed its
// threshold.
#pragma once

#include "runtimes/jvm/interface.h"
#include "runtimes/jvm/tracing/bytes.h"

// For the agent's thread. Defines the class, once and for good.
bool java_calls_prepare(JNIEnv *jni);
// Calls that have begun by now belong to an earlier recording.
void java_calls_restart(void);

enum { JAVA_NAME_SIZE = 1024 };

// `shop.Cart.checkout`, for patterns, from the names in a class file. Without `method`, the
// class's.
void java_calls_name(char name[JAVA_NAME_SIZE], Slice owner, Slice method);
