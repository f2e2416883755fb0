#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/linking.h"

#include <stddef.h>

#include "runtimes/jvm/agent.h"
#include "runtimes/jvm/tracing/tracer_class.h"

static struct {
    jclass class_type;
    jmethodID find_class, list_fields;
    jstring tracer_name;
} known;

// Both methods are native, and so never traced. A JDK without a security manager may take no user.
bool linking_prepare(JNIEnv *jni) {
    jclass type = CALL(FindClass, jni, "java/lang/Class");
    jstring name = type ? CALL(NewStringUTF, jni, TRACER_NAME) : NULL;
    if (!name || !(known.class_type = CALL(NewGlobalRef, jni, type)) ||
        !(known.tracer_name = CALL(NewGlobalRef, jni, name)))
        return false;
    known.find_class =
        CALL(GetStaticMethodID, jni, type, "forName0",
             "(Ljava/lang/String;ZLjava/lang/ClassLoader;Ljava/lang/Class;)Ljava/lang/Class;");
    if (jni_has_failed(jni))
        known.find_class = CALL(GetStaticMethodID, jni, type, "forName0",
                                "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
    if (known.find_class)
        known.list_fields =
            CALL(GetMethodID, jni, type, "getDeclaredFields0", "(Z)[Ljava/lang/reflect/Field;");
    return known.list_fields;
}

// Older JVMs have the flags, and newer ones the method.
bool linking_is_archived(JNIEnv *jni) {
    if (hotspot_is_flag_on(&agent.jvm->vm, "DumpSharedSpaces") ||
        hotspot_is_flag_on(&agent.jvm->vm, "DynamicDumpSharedSpaces"))
        return true;
    jclass type = CALL(FindClass, jni, "jdk/internal/misc/CDS");
    jmethodID ask = type ? CALL(GetStaticMethodID, jni, type, "isDumpingArchive", "()Z") : NULL;
    bool is_archived = ask && CALL(CallStaticBooleanMethod, jni, type, ask);
    jni_has_failed(jni);
    return is_archived;
}

static bool has_given(JNIEnv *jni, jobject result) {
    if (jni_has_failed(jni)) return false;
    CALL(DeleteLocalRef, jni, result);
    return true;
}

void linking_link(JNIEnv *jni, jclass type) {
    const bool only_public = true;
    has_given(jni, CALL(CallObjectMethod, jni, type, known.list_fields, only_public));
}

bool linking_finds_tracer(JNIEnv *jni, jobject loader, jclass user) {
    enum { MORE_THAN_PLANNED = 64 };
    const bool initializes = false;
    if (!loader) return true;
    // In a callback, JDK 11's `-Xcheck:jni` counts the references of the thread's earlier frames.
    CALL(EnsureLocalCapacity, jni, MORE_THAN_PLANNED);
    return !jni_has_failed(jni) &&
           has_given(jni, CALL(CallStaticObjectMethod, jni, known.class_type, known.find_class,
                               known.tracer_name, initializes, loader, user));
}

#endif
