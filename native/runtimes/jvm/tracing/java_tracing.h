// Has the JVM's classes rewritten while a recording traces, and puts them back afterwards.
#pragma once

#include "runtimes/jvm/interface.h"

// For the agent's thread, whenever a recording has started or stopped.
void java_tracing_follow(JNIEnv *jni, bool is_recording);

// While the JVM is being created. If calls are traced, the `java` launcher will wait for the agent
// before it loads the program.
void java_tracing_hold_launcher(void);
