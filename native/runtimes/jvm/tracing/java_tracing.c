#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/java_tracing.h"

#include "runtimes/jvm/agent.h"
#include "runtimes/jvm/tracing/java_calls.h"
#include "runtimes/jvm/tracing/method_code.h"
#include "runtimes/jvm/tracing/rewrite.h"
#include "sampler/kernel.h"
#include "sampler/patch.h"
#include "sampler/shortfalls.h"
#include "tracing/tracing.h"

static struct {
    // Its own, since a JVM orders the agents that rewrite classes by their environments.
    jvmtiEnv *jvmti;
    bool is_refused;
    uint64_t run; // for which classes are rewritten
    atomic_uint complaints[PROBLEM_COUNT];
    // By a hash of the name. To put back a class that was never changed does no harm.
    atomic_bool is_rewritten[1 << 16];
} tracer;

static atomic_bool *mark_of(Slice class_name) {
    uint32_t hash = 0;
    while (class_name.size) hash = hash * 31 + take_number(&class_name, 1);
    return &tracer.is_rewritten[hash % LENGTH(tracer.is_rewritten)];
}

static uint64_t threshold_of(Slice owner, Slice method) {
    char name[JAVA_NAME_SIZE];
    java_calls_name(name, owner, method);
    return tracing_match(name);
}

static bool may_match_in(Slice owner) {
    char name[JAVA_NAME_SIZE];
    java_calls_name(name, owner, slice_of(""));
    return tracing_may_match_in(name);
}

static bool chooses(const Rewriter *rewriter, Slice owner, Slice method, uint64_t *threshold_ns) {
    (void)rewriter;
    if (owner.has_failed || method.has_failed) return false;
    *threshold_ns = threshold_of(owner, method);
    if (*threshold_ns != NOT_TRACED) *mark_of(owner) = true;
    return *threshold_ns != NOT_TRACED;
}

// Each kind of problem has its few, so that a wide pattern's native methods hide no other.
static void complains(const Rewriter *rewriter, Slice owner, Slice method, Problem problem) {
    (void)rewriter;
    enum { MOST_NAMED = 3 };
    char name[JAVA_NAME_SIZE];
    java_calls_name(name, owner, method);
    unsigned earlier = tracer.complaints[problem]++;
    if (earlier <= MOST_NAMED)
        add_warning("%s %s", earlier < MOST_NAMED ? name : "at least one more method",
                    problem_text(problem));
}

static void on_class_file(jvmtiEnv *jvmti, JNIEnv *jni, jclass redefined, jobject loader,
                          const char *name, jobject domain, jint size, const unsigned char *bytes,
                          jint *new_size, unsigned char **new_bytes) {
    (void)jni, (void)redefined, (void)loader, (void)domain;
    if (name && !may_match_in(slice_of(name))) return;
    Rewriter rewriter = {tracing_wants_locals(), chooses, complains};
    Output output = {0};
    Rewriting result = rewrite_class(&rewriter, (Slice){bytes, (size_t)size, false}, &output);
    if (result == CLASS_REWRITTEN && !CALL(Allocate, jvmti, (jlong)output.size, new_bytes)) {
        memcpy(*new_bytes, output.bytes, output.size);
        *new_size = (jint)output.size;
    } else if (result != CLASS_UNCHANGED) {
        complains(NULL, slice_of(name ? name : "a class"), slice_of(""), PROBLEM_NOT_UNDERSTOOD);
    }
    free(output.bytes);
}

// To retransform a class is slow, so its methods are looked at first, if it is ready for that.
static bool has_chosen_method(jclass type, Slice owner) {
    jvmtiEnv *jvmti = tracer.jvmti;
    jint count, access;
    jmethodID *methods;
    if (!may_match_in(owner)) return false;
    if (CALL(GetClassMethods, jvmti, type, &count, &methods)) return true;
    bool is_found = false;
    for (jint index = 0; index < count && !is_found; index++) {
        char *name;
        if (CALL(GetMethodModifiers, jvmti, methods[index], &access) ||
            access & (ACCESS_ABSTRACT | ACCESS_BRIDGE) ||
            CALL(GetMethodName, jvmti, methods[index], &name, NULL, NULL))
            continue;
        is_found = threshold_of(owner, slice_of(name)) != NOT_TRACED;
        jvmti_free(jvmti, name);
    }
    jvmti_free(jvmti, methods);
    if (is_found) *mark_of(owner) = true;
    return is_found;
}

static bool was_rewritten(jclass type, Slice owner) {
    (void)type;
    return *mark_of(owner);
}

// A class that cannot be linked is refused too, though it may have nothing to trace.
static bool warn_of_refusal(jclass type, Slice owner) {
    if (was_rewritten(type, owner)) complains(NULL, owner, slice_of(""), PROBLEM_REFUSED);
    return true;
}

// Older JVMs call a lambda's class modifiable, and can crash if it is modified.
static bool passes(jclass type, bool (*test)(jclass type, Slice name)) {
    char *signature;
    jboolean is_modifiable;
    if (CALL(IsModifiableClass, tracer.jvmti, type, &is_modifiable) || !is_modifiable ||
        CALL(GetClassSignature, tracer.jvmti, type, &signature, NULL))
        return false;
    Slice name = slice_of(signature);
    bool is_plain = take_number(&name, 1) == 'L' && !strchr(signature, '.') &&
                    !strstr(signature, "$$Lambda$") && !strstr(signature, "/LambdaForm$");
    bool result = is_plain && test(type, take(&name, name.size - 1));
    jvmti_free(tracer.jvmti, signature);
    return result;
}

// One class that the JVM refuses fails all that come with it.
static void retransform(const jclass *types, jint count, bool should_warn) {
    if (!count || !CALL(RetransformClasses, tracer.jvmti, count, types)) return;
    if (count > 1) {
        retransform(types, count / 2, should_warn);
        retransform(types + count / 2, count - count / 2, should_warn);
    } else if (should_warn) {
        passes(*types, warn_of_refusal);
    }
}

static void retransform_loaded(JNIEnv *jni, bool (*test)(jclass type, Slice name)) {
    jint count, chosen = 0;
    jclass *types;
    if (CALL(PushLocalFrame, jni, 1) != 0) return;
    if (CALL(GetLoadedClasses, tracer.jvmti, &count, &types) == 0) {
        for (jint index = 0; index < count; index++)
            if (passes(types[index], test)) types[chosen++] = types[index];
        retransform(types, chosen, test != was_rewritten);
        jvmti_free(tracer.jvmti, types);
    } else if (test != was_rewritten) {
        add_warning(
            "Java classes that were already loaded are not traced: the JVM did not list them");
    }
    CALL(PopLocalFrame, jni, NULL);
}

static bool prepare(JNIEnv *jni) {
    const jvmtiEventCallbacks callbacks = {{ON_EVENT(ClassFileLoadHook, on_class_file)}};
    JavaVM *java_vm;
    if (!tracer.jvmti && !tracer.is_refused)
        tracer.is_refused = CALL(GetJavaVM, jni, &java_vm) ||
                            CALL(GetEnv, java_vm, (void **)&tracer.jvmti, JVMTI_VERSION_1_1) ||
                            !jvmti_claim(tracer.jvmti, can_retransform_classes, true) ||
                            CALL(SetEventCallbacks, tracer.jvmti, &callbacks, sizeof callbacks) ||
                            !java_calls_prepare(jni);
    jni_has_failed(jni);
    return !tracer.is_refused;
}

static void restore_classes(JNIEnv *jni) {
    jvmti_notify(tracer.jvmti, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, false);
    retransform_loaded(jni, was_rewritten);
    for (size_t index = 0; index < LENGTH(tracer.is_rewritten); index++)
        if (tracer.is_rewritten[index]) tracer.is_rewritten[index] = false;
}

void java_tracing_follow(JNIEnv *jni, bool is_recording) {
    uint64_t run = is_recording && tracing_has_patterns() ? tracing_run() : 0;
    if (run == tracer.run) return;
    if (tracer.run) restore_classes(jni);
    tracer.run = 0;
    if (!run) return;
    java_calls_restart();
    for (size_t problem = 0; problem < PROBLEM_COUNT; problem++) tracer.complaints[problem] = 0;
    if (!prepare(jni) || !jvmti_notify(tracer.jvmti, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, true)) {
        add_warning("Java methods are not traced: the JVM does not let the agent change classes");
        return;
    }
    tracer.run = run;
    retransform_loaded(jni, has_chosen_method);
}

// This is the first thing that the launcher does with its JVM. It runs no Java code yet.
static void *look_up_for_launcher(void *library, const char *name) {
    if (strcmp(name, "JVM_FindClassFromBootLoader") == 0 && tracing_has_patterns())
        agent_await(30 * NS_PER_SECOND);
    return dlsym(library, name);
}

void java_tracing_hold_launcher(void) {
    if (tracing_has_patterns())
        patch_one_library("JLI_Launch", "dlsym", (AnyFunction)look_up_for_launcher);
}

#endif
