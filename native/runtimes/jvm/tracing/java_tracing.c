#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/java_tracing.h"

#include "runtimes/jvm/agent.h"
#include "runtimes/jvm/tracing/java_calls.h"
#include "runtimes/jvm/tracing/linking.h"
#include "runtimes/jvm/tracing/method_code.h"
#include "runtimes/jvm/tracing/parameter_names.h"
#include "runtimes/jvm/tracing/rewrite.h"
#include "runtimes/jvm/tracing/tracer_class.h"
#include "sampler/kernel.h"
#include "sampler/patch.h"
#include "sampler/shortfalls.h"
#include "tracing/tracing.h"

static struct {
    // Its own, since a JVM orders the agents that rewrite classes by their environments.
    jvmtiEnv *jvmti;
    bool is_refused;
    jclass event_class; // null in older JDKs
    atomic_bool holds_launcher;
    JNIEnv *_Atomic own_thread;
    _Atomic uint64_t run; // for which classes are rewritten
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
    if (slice_is(owner, TRACER_CLASS) || slice_is(owner, "jfrtool/Binder")) return false;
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

static bool chooses_none(const Rewriter *rewriter, Slice owner, Slice method,
                         uint64_t *threshold_ns) { // NOLINT(readability-non-const-parameter)
    (void)rewriter, (void)owner, (void)method, (void)threshold_ns;
    return false;
}

static void complain_of_class(Slice name, Problem problem) {
    complains(NULL, name, slice_of(""), problem);
}

static void on_class_file(jvmtiEnv *jvmti, JNIEnv *jni, jclass redefined, jobject loader,
                          const char *name, jobject domain, jint size, const unsigned char *bytes,
                          jint *new_size, unsigned char **new_bytes) {
    (void)domain;
    Slice owner = slice_of(name ? name : "a class");
    Output parameters = {0}, output = {0};
    if (redefined && jni == tracer.own_thread) parameter_names_put(&parameters, redefined);
    bool may_match = tracer.run && (!name || may_match_in(owner));
    Rewriter rewriter = {tracing_wants_locals(), may_match ? chooses : chooses_none, complains,
                         output_slice(&parameters)};
    Rewriting result = may_match || parameters.size
                           ? rewrite_class(&rewriter, (Slice){bytes, (size_t)size, false}, &output)
                           : CLASS_UNCHANGED;
    if (result == CLASS_REWRITTEN && may_match && !linking_finds_tracer(jni, loader, NULL)) {
        complain_of_class(owner, PROBLEM_LOADER);
    } else if (result == CLASS_REWRITTEN && !CALL(Allocate, jvmti, (jlong)output.size, new_bytes)) {
        memcpy(*new_bytes, output.bytes, output.size);
        *new_size = (jint)output.size;
    } else if (result != CLASS_UNCHANGED) {
        complain_of_class(owner, PROBLEM_NOT_UNDERSTOOD);
    }
    free(parameters.bytes);
    free(output.bytes);
}

// To retransform a class would link it too. False if that fails.
static bool list_methods(JNIEnv *jni, jclass type, jint *count, jmethodID **methods) {
    if (!CALL(GetClassMethods, tracer.jvmti, type, count, methods)) return true;
    linking_link(jni, type);
    return !CALL(GetClassMethods, tracer.jvmti, type, count, methods);
}

static bool has_chosen_method(JNIEnv *jni, jclass type, Slice owner) {
    jvmtiEnv *jvmti = tracer.jvmti;
    jint count, access;
    jmethodID *methods;
    if (!list_methods(jni, type, &count, &methods)) return true;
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

// If one is retransformed, the JDK's recorder instruments what it has already instrumented, and
// can fail.
static bool is_event(JNIEnv *jni, jclass type) {
    return tracer.event_class && CALL(IsAssignableFrom, jni, type, tracer.event_class);
}

// To retransform a class is slow, so its methods are looked at first.
static bool should_rewrite(JNIEnv *jni, jclass type, Slice owner) {
    jobject loader;
    if (!may_match_in(owner) || !has_chosen_method(jni, type, owner) ||
        CALL(GetClassLoader, tracer.jvmti, type, &loader))
        return false;
    Problem obstacle = is_event(jni, type)                       ? PROBLEM_EVENT_CLASS
                       : linking_finds_tracer(jni, loader, type) ? PROBLEM_COUNT
                                                                 : PROBLEM_LOADER;
    CALL(DeleteLocalRef, jni, loader);
    if (obstacle != PROBLEM_COUNT && *mark_of(owner)) complain_of_class(owner, obstacle);
    return obstacle == PROBLEM_COUNT;
}

static bool should_restore(JNIEnv *jni, jclass type, Slice owner) {
    jint count;
    jmethodID *methods;
    if (!*mark_of(owner) || is_event(jni, type)) return false;
    // Else the names of its parameters could not be read.
    if (list_methods(jni, type, &count, &methods)) jvmti_free(tracer.jvmti, methods);
    return true;
}

// A class that cannot be linked is refused too, though it may have nothing to trace.
static bool warn_of_refusal(JNIEnv *jni, jclass type, Slice owner) {
    (void)jni, (void)type;
    if (*mark_of(owner)) complain_of_class(owner, PROBLEM_REFUSED);
    return true;
}

typedef bool ClassTest(JNIEnv *jni, jclass type, Slice name);

// Older JVMs call a lambda's class modifiable, and can crash if it is modified.
static bool passes(JNIEnv *jni, jclass type, ClassTest *test) {
    char *signature;
    jboolean is_modifiable;
    if (CALL(IsModifiableClass, tracer.jvmti, type, &is_modifiable) || !is_modifiable ||
        CALL(GetClassSignature, tracer.jvmti, type, &signature, NULL))
        return false;
    Slice name = slice_of(signature);
    bool is_plain = take_number(&name, 1) == 'L' && !strchr(signature, '.') &&
                    !strstr(signature, "$$Lambda$") && !strstr(signature, "/LambdaForm$");
    bool result = is_plain && test(jni, type, take(&name, name.size - 1));
    jvmti_free(tracer.jvmti, signature);
    return result;
}

// One class that the JVM refuses fails all that come with it.
static void retransform(JNIEnv *jni, const jclass *types, jint count) {
    if (!count || !CALL(RetransformClasses, tracer.jvmti, count, types)) return;
    if (count > 1) {
        retransform(jni, types, count / 2);
        retransform(jni, types + count / 2, count - count / 2);
    } else if (tracer.run) {
        passes(jni, *types, warn_of_refusal);
    }
}

static void retransform_loaded(JNIEnv *jni, ClassTest *test) {
    enum { SPARE_REFERENCES = 16, MANY_CLASSES = 300 };
    jint count, chosen = 0;
    jclass *types;
    if (CALL(PushLocalFrame, jni, 1) != 0) return;
    if (CALL(GetLoadedClasses, tracer.jvmti, &count, &types) == 0) {
        // Or else `-Xcheck:jni` prints a warning. It is no more than a wish.
        CALL(EnsureLocalCapacity, jni, count + SPARE_REFERENCES);
        jni_has_failed(jni);
        for (jint index = 0; index < count; index++)
            if (passes(jni, types[index], test)) types[chosen++] = types[index];
        // Afterwards, the recording may be over.
        if (chosen >= MANY_CLASSES && tracer.run && !tracer.holds_launcher)
            add_warning("tracing may begin seconds late: %d Java classes must be rewritten first",
                        chosen);
        retransform(jni, types, chosen);
        jvmti_free(tracer.jvmti, types);
    } else if (tracer.run) {
        add_warning(
            "Java classes that were already loaded are not traced: the JVM did not list them");
    }
    CALL(PopLocalFrame, jni, NULL);
}

static void find_event_class(JNIEnv *jni) {
    jclass type = CALL(FindClass, jni, "jdk/internal/event/Event");
    if (!jni_has_failed(jni)) tracer.event_class = CALL(NewGlobalRef, jni, type);
}

static bool prepare(JNIEnv *jni) {
    const jvmtiEventCallbacks callbacks = {{ON_EVENT(ClassFileLoadHook, on_class_file)}};
    JavaVM *java_vm;
    if (!tracer.jvmti && !tracer.is_refused)
        tracer.is_refused = CALL(GetJavaVM, jni, &java_vm) ||
                            CALL(GetEnv, java_vm, (void **)&tracer.jvmti, JVMTI_VERSION_1_1) ||
                            !jvmti_claim(tracer.jvmti, can_retransform_classes, true) ||
                            CALL(SetEventCallbacks, tracer.jvmti, &callbacks, sizeof callbacks) ||
                            !linking_prepare(jni) || !java_calls_prepare(jni);
    jni_has_failed(jni);
    if (!tracer.event_class) find_event_class(jni);
    tracer.own_thread = jni;
    return !tracer.is_refused;
}

static void restore_classes(JNIEnv *jni) {
    tracer.run = 0;
    retransform_loaded(jni, should_restore);
    jvmti_notify(tracer.jvmti, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, false);
    for (size_t index = 0; index < LENGTH(tracer.is_rewritten); index++)
        if (tracer.is_rewritten[index]) tracer.is_rewritten[index] = false;
}

void java_tracing_follow(JNIEnv *jni, bool is_recording) {
    uint64_t run = is_recording && tracing_has_patterns() ? tracing_run() : 0;
    if (run == tracer.run) return;
    if (tracer.run) restore_classes(jni);
    if (!run) return;
    java_calls_restart();
    for (size_t problem = 0; problem < PROBLEM_COUNT; problem++) tracer.complaints[problem] = 0;
    if (linking_is_archived(jni)) {
        add_warning("Java methods are not traced: the JVM is making an archive of its classes");
    } else if (prepare(jni) && jvmti_notify(tracer.jvmti, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, true)) {
        tracer.run = run;
        retransform_loaded(jni, should_rewrite);
        tracer.holds_launcher = false;
    } else {
        add_warning("Java methods are not traced: the JVM does not let the agent change classes");
    }
}

// This is the first thing that the launcher does with its JVM. It runs no Java code yet.
static void *look_up_for_launcher(void *library, const char *name) {
    if (strcmp(name, "JVM_FindClassFromBootLoader") == 0 && tracing_has_patterns())
        agent_await(30 * NS_PER_SECOND);
    return dlsym(library, name);
}

void java_tracing_hold_launcher(void) {
    if (!tracing_has_patterns()) return;
    tracer.holds_launcher = dlsym(RTLD_DEFAULT, "JLI_Launch");
    patch_one_library("JLI_Launch", "dlsym", (AnyFunction)look_up_for_launcher);
}

#endif
