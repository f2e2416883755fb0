#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/java_calls.h"

#include <stdio.h>

#include "runtimes/jvm/agent.h"
#include "runtimes/jvm/encodings.h"
#include "runtimes/jvm/natives.h"
#include "runtimes/jvm/tracing/frozen_frames.h"
#include "runtimes/jvm/tracing/java_values.h"
#include "runtimes/jvm/tracing/labels.h"
#include "runtimes/jvm/tracing/tracer_class.h"
#include "sampler/kernel.h"
#include "sampler/shortfalls.h"
#include "tracing/tracing.h"

// Java code holds its address from `open` to `submit`.
typedef struct {
    uint64_t start_ns, end_ns;
    char exception[JAVA_NAME_SIZE];
    Variables variables;
} Call;

static _Atomic uint64_t since_ns;

void java_calls_restart(void) {
    since_ns = now_ns();
}

void java_calls_name(char name[JAVA_NAME_SIZE], Slice owner, Slice method) {
    (void)snprintf(name, JAVA_NAME_SIZE, "%.*s%s%.*s", (int)owner.size, owner.at,
                   method.size ? "." : "", (int)method.size, method.at);
    text_to_utf8(name, strlen(name));
    for (char *slash = name; (slash = strchr(slash, '/'));) *slash = '.';
}

static void name_class_of(char name[JAVA_NAME_SIZE], JNIEnv *jni, jobject object) {
    char *signature;
    if (CALL(GetClassSignature, agent.jvmti, CALL(GetObjectClass, jni, object), &signature, NULL)) {
        (void)snprintf(name, JAVA_NAME_SIZE, "java/lang/Throwable");
        return;
    }
    size_t length = text_to_utf8(signature, strlen(signature));
    (void)snprintf(name, JAVA_NAME_SIZE, "%.*s", (int)length - 2, signature + 1);
    jvmti_free(agent.jvmti, signature);
}

static jlong open_call(JNIEnv *jni, jclass tracer, jobject thrown, jlong start_ns, jlong end_ns) {
    (void)tracer;
    if (!tracing_has_patterns() || (uint64_t)start_ns < since_ns) return 0;
    Call *call = malloc(sizeof *call);
    if (!call) {
        add_warning("traced calls were lost for lack of memory");
        return 0;
    }
    call->start_ns = (uint64_t)start_ns;
    call->end_ns = (uint64_t)end_ns;
    call->exception[0] = 0;
    if (thrown) name_class_of(call->exception, jni, thrown);
    variables_clear(&call->variables);
    return (jlong)(uintptr_t)call;
}

static void keep(jlong address, const Label *label, const char *value) {
    char type[JAVA_TEXT_SIZE];
    java_type_text(type, slice_of(label->descriptor));
    variables_add(&((Call *)(uintptr_t)address)->variables,
                  strcmp(label->prefix, ROLE_ARGUMENT) == 0, label->name, type, value);
}

static void keep_integer(JNIEnv *jni, jclass tracer, jlong call, jlong value, jlong key) {
    (void)jni, (void)tracer;
    const Label *label = labels_find((uint64_t)key);
    if (!label) return;
    char text[JAVA_TEXT_SIZE];
    java_integer_text(text, *label->descriptor, value);
    keep(call, label, text);
}

static void keep_real(JNIEnv *jni, jclass tracer, jlong call, jdouble value, jlong key) {
    (void)jni, (void)tracer;
    const Label *label = labels_find((uint64_t)key);
    if (!label) return;
    char text[JAVA_TEXT_SIZE];
    java_real_text(text, *label->descriptor, value);
    keep(call, label, text);
}

static void keep_object(JNIEnv *jni, jclass tracer, jlong call, jobject value, jlong key) {
    (void)tracer;
    const Label *label = labels_find((uint64_t)key);
    if (!label) return;
    char text[JAVA_TEXT_SIZE];
    java_object_text(text, jni, value);
    keep(call, label, text);
}

// A class that was being loaded as a recording stopped can have stayed rewritten.
static bool is_still_wanted(const TracedCall *call) {
    char name[JAVA_NAME_SIZE];
    java_calls_name(name, slice_of(call->class_name), slice_of(call->name));
    return call->end_ns - call->start_ns >= tracing_match(name);
}

static void report_call(const Call *call, const Label *method) {
    TracedCall report = {.class_name = method->prefix,
                         .name = method->name,
                         .descriptor = method->descriptor,
                         .start_ns = call->start_ns,
                         .end_ns = call->end_ns,
                         .outcome = *call->exception ? OUTCOME_THREW : OUTCOME_RETURNED,
                         .exception = call->exception,
                         .frames_to_skip = 3, // `submit`, `finish` and the method
                         .variables = tracing_wants_locals() ? &call->variables : NULL};
    if (is_still_wanted(&report)) frozen_frames_report(report);
}

static void submit(JNIEnv *jni, jclass tracer, jlong address, jlong key) {
    (void)jni, (void)tracer;
    Call *call = (Call *)(uintptr_t)address;
    const Label *method = labels_find((uint64_t)key);
    if (method) report_call(call, method);
    free(call);
}

// Another copy of this library may have defined it.
static jclass define_tracer(JNIEnv *jni) {
    Output file = {0};
    tracer_class_put(&file);
    jclass type = file.has_failed ? NULL
                                  : CALL(DefineClass, jni, TRACER_CLASS, NULL,
                                         (const jbyte *)file.bytes, (jsize)file.size);
    free(file.bytes);
    return jni_has_failed(jni) ? CALL(FindClass, jni, TRACER_CLASS) : type;
}

bool java_calls_prepare(JNIEnv *jni) {
    static const struct {
        const char *name, *descriptor;
        AnyFunction function;
    } natives[] = {
        {"open", TRACER_END, (AnyFunction)open_call},
        {"keep", TRACER_KEEP("J"), (AnyFunction)keep_integer},
        {"keep", TRACER_KEEP("D"), (AnyFunction)keep_real},
        {"keep", TRACER_KEEP(OBJECT_TYPE), (AnyFunction)keep_object},
        {"submit", TRACER_FINISH, (AnyFunction)submit},
    };
    jclass type = java_values_prepare(jni) ? define_tracer(jni) : NULL;
    for (size_t index = 0; type && index < LENGTH(natives); index++)
        if (!natives_bind(jni, type, natives[index].name, natives[index].descriptor,
                          natives[index].function))
            return false;
    // Linking it, and then its call of the clock, runs code of the JDK's that may soon be traced.
    jmethodID begin = type ? CALL(GetStaticMethodID, jni, type, "begin", TRACER_BEGIN) : NULL;
    if (begin) CALL(CallStaticLongMethod, jni, type, begin);
    return !jni_has_failed(jni) && begin;
}

#endif
