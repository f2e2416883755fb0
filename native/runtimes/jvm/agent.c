#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/agent.h"

#include "runtimes/jvm/java_allocations.h"
#include "runtimes/jvm/java_locks.h"
#include "runtimes/jvm/routines.h"
#include "runtimes/jvm/thread_names.h"
#include "runtimes/jvm/tracing/java_tracing.h"
#include "sampler/kernel.h"
#include "sampler/shortfalls.h"

Agent agent;

static struct {
    JavaVM *_Atomic introduced;
    atomic_bool is_launched, is_gone;
    atomic_uint asked, served; // numbers of requests for a round
    atomic_uint generation;    // of the wishes
    atomic_bool is_recording;
    _Atomic uint64_t allocation_interval, live_interval, lock_interval_ns;
} desk;

static unsigned ask(void) {
    unsigned request = ++desk.asked;
    futex_wake(&desk.asked);
    return request;
}

void agent_await(uint64_t patience_ns) {
    uint64_t deadline_ns = now_ns() + patience_ns;
    for (unsigned request = ask(); desk.is_launched && !desk.is_gone && now_ns() < deadline_ns;) {
        unsigned served = desk.served;
        if ((int)(served - request) >= 0) return;
        futex_wait(&desk.served, served, now_ns() + 20 * NS_PER_MS);
    }
}

// An exiting JVM waits 300 ms for any of its threads that is in native code, so this one ends.
static void on_vm_death(jvmtiEnv *jvmti, JNIEnv *jni) {
    (void)jvmti, (void)jni;
    if (java_allocations_are_behind()) agent_await(2 * NS_PER_SECOND);
    desk.is_gone = true;
    ask();
}

static void grant_wishes(JNIEnv *jni) {
    Wishes wishes = {0};
    if (desk.is_recording)
        wishes =
            (Wishes){true, desk.allocation_interval, desk.live_interval, desk.lock_interval_ns};
    thread_names_follow(jni, wishes.is_recording);
    java_allocations_sample(jni, wishes.allocation_interval, wishes.live_interval);
    java_locks_sample(jni, wishes.lock_interval_ns);
    routines_follow(wishes.is_recording);
    java_tracing_follow(jni, wishes.is_recording);
}

// Rests grow while nothing happens. With thousands of threads a round takes long, so it sets the
// pace.
static uint64_t next_rest_ns(uint64_t rest_ns, bool is_eventful, uint64_t work_ns) {
    enum { SHORTEST_MS = 100, LONGEST_MS = 1000, REST_PER_WORK = 100 };
    rest_ns = is_eventful ? 0 : rest_ns + rest_ns / 2;
    if (rest_ns > LONGEST_MS * NS_PER_MS) rest_ns = LONGEST_MS * NS_PER_MS;
    if (rest_ns < SHORTEST_MS * NS_PER_MS) rest_ns = SHORTEST_MS * NS_PER_MS;
    return rest_ns > REST_PER_WORK * work_ns ? rest_ns : REST_PER_WORK * work_ns;
}

// Takes the rest before it, and returns the one after.
static uint64_t do_round(JNIEnv *jni, bool has_new_wishes, uint64_t rest_ns) {
    enum { LOCAL_REFERENCES = 64 };
    if (CALL(PushLocalFrame, jni, LOCAL_REFERENCES) != 0) return next_rest_ns(0, true, 0);
    if (has_new_wishes) grant_wishes(jni);
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    bool has_news = desk.is_recording && thread_names_survey(jni);
    java_allocations_review(jni);
    CALL(PopLocalFrame, jni, NULL);
    if (desk.is_recording && agent.jvm->methods.is_full)
        add_warning("some Java methods have no names: there are more than can be kept");
    return next_rest_ns(rest_ns, has_new_wishes || has_news || desk.live_interval,
                        clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

static void run(jvmtiEnv *jvmti, JNIEnv *jni, void *unused) {
    (void)unused;
    uint64_t rest_ns = 0;
    if (!jvmti_notify(jvmti, JVMTI_EVENT_VM_DEATH, true)) desk.is_gone = true;
    for (unsigned granted = 0, request; request = desk.asked, !desk.is_gone;) {
        unsigned generation = desk.generation;
        rest_ns = do_round(jni, generation != granted, rest_ns);
        jni_has_failed(jni);
        granted = generation;
        desk.served = request;
        futex_wake(&desk.served);
        if (!desk.is_recording) rest_ns = 3600 * NS_PER_SECOND;
        futex_wait(&desk.asked, request, now_ns() + rest_ns);
    }
}

static bool learn_threads(JNIEnv *jni) {
    jthread self;
    jclass type = CALL(FindClass, jni, "java/lang/Thread");
    if (!type || !(agent.thread_class = CALL(NewGlobalRef, jni, type)) ||
        !(agent.thread_address = CALL(GetFieldID, jni, type, "eetop", "J")) ||
        !(agent.thread_id = CALL(GetFieldID, jni, type, "tid", "J")) ||
        CALL(GetCurrentThread, agent.jvmti, &self))
        return false;
    agent.jni_offset =
        (uintptr_t)jni - (uintptr_t)CALL(GetLongField, jni, self, agent.thread_address);
    return true;
}

// An agent's thread is hidden from the program, and in the top group nobody counts it either.
static bool start_thread(JNIEnv *jni) {
    const jvmtiEventCallbacks callbacks = {{
        ON_EVENT(VMDeath, on_vm_death),
        ON_EVENT(ThreadStart, thread_names_on_start),
        ON_EVENT(ThreadEnd, thread_names_on_end),
        ON_EVENT(DynamicCodeGenerated, routines_on_generated),
        ON_EVENT(MonitorContendedEnter, java_locks_on_wait),
        ON_EVENT(MonitorContendedEntered, java_locks_on_entry),
        ON_EVENT(GarbageCollectionFinish, java_allocations_on_collection),
        ON_EVENT(SampledObjectAlloc, java_allocations_on_sample),
    }};
    jvmtiEnv *jvmti = agent.jvmti;
    jint count;
    jthreadGroup *groups;
    if (!learn_threads(jni) || CALL(SetEventCallbacks, jvmti, &callbacks, sizeof callbacks) ||
        CALL(GetTopThreadGroups, jvmti, &count, &groups))
        return false;
    jthreadGroup top = groups[0];
    jvmti_free(jvmti, groups);
    jmethodID constructor = CALL(GetMethodID, jni, agent.thread_class, "<init>",
                                 "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
    jstring name = constructor ? CALL(NewStringUTF, jni, "jfrtool agent") : NULL;
    jthread thread = name ? CALL(NewObject, jni, agent.thread_class, constructor, top, name) : NULL;
    return thread && !CALL(RunAgentThread, jvmti, thread, run, NULL, JVMTI_THREAD_NORM_PRIORITY);
}

// An older JVM says that it exists long before it can be attached to. It starts its fourth Java
// thread only after that.
static JavaVM *created_vm(const Hotspot *vm) {
    enum { THREADS_WHEN_READY = 4 };
    if (desk.introduced) return desk.introduced;
    jint (*list)(JavaVM **, jsize, jsize *);
    *(void **)&list = dlsym(vm->library, "JNI_GetCreatedJavaVMs");
    JavaVM *java_vm;
    jsize count;
    bool is_ready = FIELD(int32_t, vm->address_of.thread_count, 0) >= THREADS_WHEN_READY && list &&
                    list(&java_vm, 1, &count) == 0 && count;
    return is_ready ? java_vm : NULL;
}

// Longer and longer, should the JVM never come.
static void pause_since(uint64_t start_ns) {
    uint64_t now = now_ns();
    static atomic_uint never;
    futex_wait(&never, 0, now + NS_PER_MS / 2 + (now - start_ns) / 200);
}

static void *enter_jvm(void *unused) {
    const Hotspot *vm = &agent.jvm->vm;
    uint64_t start_ns = now_ns();
    JavaVM *java_vm;
    while (!(java_vm = created_vm(vm))) pause_since(start_ns);
    // Without it, compiled code is described only at safepoints.
    bool *describes_all_code = hotspot_unset_flag(vm, "DebugNonSafepoints");
    if (describes_all_code) *describes_all_code = true;
    agent.jvm->methods.unloaded_classes = hotspot_counter(vm, "java.cls.unloadedClasses");

    JNIEnv *jni;
    JavaVMAttachArgs arguments = {JNI_VERSION_1_6, "jfrtool", NULL};
    if (CALL(AttachCurrentThreadAsDaemon, java_vm, (void **)&jni, &arguments) != 0) {
        desk.is_gone = true;
        return unused;
    }
    enum { NOT_YET = -2 };
    jint error;
    while ((error = CALL(GetEnv, java_vm, (void **)&agent.jvmti, JVMTI_VERSION_1_1)) == NOT_YET)
        pause_since(start_ns);
    if (error || !start_thread(jni)) {
        add_warning("Java threads have no names, and no allocation or lock is recorded: the JVM "
                    "refused the agent");
        desk.is_gone = true;
    }
    jni_has_failed(jni);
    CALL(DetachCurrentThread, java_vm);
    return unused;
}

static void launch(Jvm *jvm) {
    agent.jvm = jvm;
    pthread_t thread;
    if (pthread_create(&thread, NULL, enter_jvm, NULL) == 0) {
        pthread_detach(thread);
        return;
    }
    add_warning("Java threads have no names, and no allocation or lock is recorded: the agent "
                "cannot start a thread");
    desk.is_launched = false;
}

void agent_begin(Jvm *jvm, const Wishes *wishes) {
    desk.allocation_interval = wishes->allocation_interval;
    desk.live_interval = wishes->live_interval;
    desk.lock_interval_ns = wishes->lock_interval_ns;
    desk.is_recording = true;
    desk.generation++;
    if (!atomic_exchange(&desk.is_launched, true)) launch(jvm);
    ask();
}

void agent_introduce(JavaVM *java_vm) {
    desk.introduced = java_vm;
}

void agent_end(void) {
    if (!atomic_exchange(&desk.is_recording, false)) return;
    java_allocations_mute();
    java_locks_mute();
    desk.generation++;
    ask();
}

#endif
