#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/thread_names.h"

#include "runtimes/jvm/agent.h"
#include "runtimes/jvm/encodings.h"
#include "runtimes/jvm/natives.h"
#include "sampler/kernel.h"

static atomic_bool is_following;
static AnyFunction set_native_name;

// A name that is too long is cut between characters.
static void copy_name(JavaThread *thread, char *name) {
    size_t length = text_to_utf8(name, strlen(name));
    if (length >= sizeof thread->name)
        for (length = sizeof thread->name - 1; length && (name[length] & 0xc0) == 0x80;) length--;
    memcpy(thread->name, name, length);
    thread->name[length] = 0;
}

static pid_t tid_of(uintptr_t thread) {
    const Hotspot *vm = &agent.jvm->vm;
    uintptr_t os_thread = hotspot_read_word(vm, thread + vm->thread.os_thread);
    pid_t tid;
    return memory_read(&vm->memory, os_thread + vm->thread.tid, &tid, sizeof tid) ? tid : 0;
}

static bool describe(JNIEnv *jni, jthread object, JavaThread *thread) {
    jvmtiThreadInfo info;
    *thread =
        (JavaThread){.address = (uintptr_t)CALL(GetLongField, jni, object, agent.thread_address),
                     .id = (uint64_t)CALL(GetLongField, jni, object, agent.thread_id)};
    if (!thread->address || CALL(GetThreadInfo, agent.jvmti, object, &info)) return false;
    if (info.name) copy_name(thread, info.name);
    jvmti_free(agent.jvmti, info.name);
    CALL(DeleteLocalRef, jni, info.thread_group);
    CALL(DeleteLocalRef, jni, info.context_class_loader);
    bool is_caller = thread->address + agent.jni_offset == (uintptr_t)jni;
    thread->tid = is_caller ? current_tid() : tid_of(thread->address);
    return true;
}

void thread_names_on_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread object) {
    (void)jvmti;
    JavaThread thread;
    if (describe(jni, object, &thread)) java_threads_put(&agent.jvm->threads, &thread);
}

void thread_names_on_end(jvmtiEnv *jvmti, JNIEnv *jni, jthread object) {
    (void)jvmti, (void)jni, (void)object;
    java_threads_remove(&agent.jvm->threads, current_tid());
}

static void on_rename(JNIEnv *jni, jthread object, jstring name) {
    if (is_following) thread_names_on_start(agent.jvmti, jni, object);
    ((void (*)(JNIEnv *, jthread, jstring))set_native_name)(jni, object, name);
}

void thread_names_follow(JNIEnv *jni, bool is_wanted) {
    is_following = is_wanted;
    jvmti_notify(agent.jvmti, JVMTI_EVENT_THREAD_START, is_wanted);
    jvmti_notify(agent.jvmti, JVMTI_EVENT_THREAD_END, is_wanted);
    // If this fails, the surveys still find every name, a little later.
    if (is_wanted)
        natives_intercept(jni, agent.thread_class, "setNativeName", "(Ljava/lang/String;)V",
                          (AnyFunction)on_rename, &set_native_name);
}

bool thread_names_survey(JNIEnv *jni) {
    enum { SPARE_REFERENCES = 64 };
    JavaThreads *threads = &agent.jvm->threads;
    uint64_t survey = java_threads_begin_survey(threads);
    jint count;
    jthread *objects;
    if (CALL(GetAllThreads, agent.jvmti, &count, &objects)) return false;
    // Or -Xcheck:jni would print that there are more references than were announced.
    if (CALL(EnsureLocalCapacity, jni, count + SPARE_REFERENCES) != 0) jni_has_failed(jni);
    bool has_news = false;
    for (jint index = 0; index < count; index++) {
        JavaThread thread;
        if (describe(jni, objects[index], &thread))
            has_news |= java_threads_confirm(threads, survey, &thread);
    }
    jvmti_free(agent.jvmti, objects);
    java_threads_end_survey(threads, survey);
    return has_news;
}

#endif
