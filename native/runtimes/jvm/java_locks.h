// `lock` in a JVM: the time that threads wait for monitors, and for the locks of
// `java.util.concurrent`. Waits are sampled as the native engine's are; see engines/waits.h.
#pragma once

#include "runtimes/jvm/interface.h"

// For the agent's thread. Zero turns it off.
void java_locks_sample(JNIEnv *jni, uint64_t interval_ns);
// For any thread: no more is recorded.
void java_locks_mute(void);

void java_locks_on_wait(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor);
void java_locks_on_entry(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor);
