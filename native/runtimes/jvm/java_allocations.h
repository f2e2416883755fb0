// `alloc` and `live` in a JVM. The JVM picks objects at random distances in the bytes that each
// thread allocates, and each is recorded with the bytes that it stands for. For `live` it is kept
// under a weak reference, and written when the recording ends, if it has survived a collection.
#pragma once

#include "runtimes/jvm/interface.h"
#include "writer/recording.h"

// For the agent's thread. Zero turns an event off. Objects kept so far are dropped.
void java_allocations_sample(JNIEnv *jni, uint64_t allocation_interval, uint64_t live_interval);
// Drops the objects that were collected.
void java_allocations_review(JNIEnv *jni);

// For any thread.
void java_allocations_mute(void);
// Whether there has been a collection since the last review.
bool java_allocations_are_behind(void);

// For the writer. No object is written twice.
void java_allocations_write_live(Recording *recording);

void java_allocations_on_sample(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object,
                                jclass type, jlong size);
void java_allocations_on_collection(jvmtiEnv *jvmti);
