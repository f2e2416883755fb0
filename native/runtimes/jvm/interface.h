// Calls into the JVM. Only threads that are attached to it may make them, and any call may block
// for as long as the JVM likes, or for ever once it exits.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtimes/jvm/interface_tables.h"

typedef int8_t jbyte;
typedef uint8_t jboolean;
typedef uint16_t jchar;
typedef int16_t jshort;
typedef int32_t jint, jsize;
typedef int64_t jlong, jlocation;
typedef float jfloat;
typedef double jdouble;
typedef unsigned jvmtiError, jvmtiEvent, jvmtiEventMode;
typedef struct OpaqueObject *jobject, *jarray, *jclass, *jstring, *jthread, *jthreadGroup, *jweak;
typedef struct OpaqueMethod *jmethodID;
typedef struct OpaqueField *jfieldID;

typedef void (*AnyFunction)(void);
typedef struct {
    const AnyFunction *functions;
} JavaVM;
typedef struct {
    const AnyFunction *functions;
} JNIEnv;
typedef struct {
    const AnyFunction *functions;
} jvmtiEnv;

typedef void (*jvmtiStartFunction)(jvmtiEnv *, JNIEnv *, void *);

enum { FIRST_JVMTI_EVENT = 50, JVMTI_EVENT_COUNT = 37 };

typedef struct {
    AnyFunction by_event[JVMTI_EVENT_COUNT];
} jvmtiEventCallbacks;

typedef struct {
    uint32_t bits[4];
} jvmtiCapabilities;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DECLARE_STRUCT(name, members)                                                              \
    typedef struct {                                                                               \
        members                                                                                    \
    } name;
#define DECLARE_CONSTANT(value, name) enum { name = value };
#define DECLARE_FUNCTION(slot, result, name, parameters)                                           \
    enum { SLOT_OF_##name = slot };                                                                \
    typedef result(*FunctionFor##name) parameters;
#define DECLARE_EVENT(number, constant, name, parameters)                                          \
    enum { constant = number, EVENT_OF_##name = number };                                          \
    typedef void(*CallbackFor##name) parameters;
// NOLINTEND(bugprone-macro-parentheses)

INTERFACE_STRUCTS(DECLARE_STRUCT)
INTERFACE_CONSTANTS(DECLARE_CONSTANT)
JVMTI_CAPABILITIES(DECLARE_CONSTANT)
INVOCATION_FUNCTIONS(DECLARE_FUNCTION)
JNI_FUNCTIONS(DECLARE_FUNCTION)
JVMTI_FUNCTIONS(DECLARE_FUNCTION)
JVMTI_EVENTS(DECLARE_EVENT)

#define FIRST_ARGUMENT(first, ...) (first)
// As in `CALL(FindClass, jni, "java/lang/Thread")`.
#define CALL(name, ...)                                                                            \
    ((FunctionFor##name)FIRST_ARGUMENT(__VA_ARGS__, 0)->functions[SLOT_OF_##name])(__VA_ARGS__)

// An initializer for `by_event`, which checks the callback's type.
#define ON_EVENT(name, function)                                                                   \
    [EVENT_OF_##name - FIRST_JVMTI_EVENT] = (AnyFunction)(CallbackFor##name) {                     \
        function                                                                                   \
    }

static inline bool jvmti_notify(jvmtiEnv *jvmti, jvmtiEvent event, bool is_wanted) {
    return !CALL(SetEventNotificationMode, jvmti, is_wanted, event, (jthread)0);
}

static inline bool jvmti_claim(jvmtiEnv *jvmti, unsigned capability, bool is_wanted) {
    jvmtiCapabilities one = {{0}};
    one.bits[capability / 32] = UINT32_C(1) << capability % 32;
    return !(is_wanted ? CALL(AddCapabilities, jvmti, &one)
                       : CALL(RelinquishCapabilities, jvmti, &one));
}

static inline void jvmti_free(jvmtiEnv *jvmti, void *memory) {
    CALL(Deallocate, jvmti, memory);
}

// Whether the latest call threw. The exception is dropped.
static inline bool jni_has_failed(JNIEnv *jni) {
    bool has_failed = CALL(ExceptionCheck, jni);
    if (has_failed) CALL(ExceptionClear, jni);
    return has_failed;
}
