// Types and short values of Java variables, as text. It only reads fields: none of the program's
// code runs, and no object gets a hash code.
#pragma once

#include "runtimes/jvm/interface.h"
#include "runtimes/jvm/tracing/bytes.h"

// More than a variable keeps, so that it is `variables_add` that cuts.
enum { JAVA_TEXT_SIZE = 256 };

// For the agent's thread, before any of the others.
bool java_values_prepare(JNIEnv *jni);

// `java.lang.String[]` for `[Ljava/lang/String;`.
void java_type_text(char text[JAVA_TEXT_SIZE], Slice descriptor);
// `letter` is the type's descriptor.
void java_integer_text(char text[JAVA_TEXT_SIZE], char letter, int64_t value);
void java_real_text(char text[JAVA_TEXT_SIZE], char letter, double value);
void java_object_text(char text[JAVA_TEXT_SIZE], JNIEnv *jni, jobject object);
