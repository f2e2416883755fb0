// Keeps the table of Java threads. A thread reports its own start, end and renaming at once; the
// agent's surveys find those that were there before, and names that one thread gives another.
#pragma once

#include "runtimes/jvm/interface.h"

// For the agent's thread.
void thread_names_follow(JNIEnv *jni, bool is_wanted);
// Returns whether it found a thread or a name that had not been reported.
bool thread_names_survey(JNIEnv *jni);

void thread_names_on_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread);
void thread_names_on_end(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread);
