// What the JVM is asked before a class is rewritten, so that the added code will link. These run
// class loaders, and leave no exception behind.
#pragma once

#include "runtimes/jvm/interface.h"

// For the agent's thread, before the two that take a class.
bool linking_prepare(JNIEnv *jni);

// Such a JVM would keep rewritten classes for later runs, in which they would fail.
bool linking_is_archived(JNIEnv *jni);
// Only a linked class lists its methods. It is not initialized.
void linking_link(JNIEnv *jni, jclass type);
// The JVM remembers a yes, so the added code never has to call the loader. If there is a `user`,
// the same goes for the security manager.
bool linking_finds_tracer(JNIEnv *jni, jobject loader, jclass user);
