// Learns the names of the JVM's hand-written stubs, many of which share one blob of code.
#pragma once

#include "runtimes/jvm/interface.h"

// For the agent's thread.
void routines_follow(bool is_wanted);

void routines_on_generated(jvmtiEnv *jvmti, const char *name, const void *code, jint size);
