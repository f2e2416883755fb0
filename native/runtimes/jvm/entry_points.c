// What a JVM calls: for `-agentpath:`, for an attach, and for the class `jfrtool.Recorder`.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#pragma GCC visibility push(default)
#include "include/jfrtool.h"
#pragma GCC visibility pop

#include "runtimes/jvm/agent.h"
#include "runtimes/jvm/encodings.h"
#include "runtimes/jvm/jvm.h"
#include "sampler/farewell.h"
#include "sampler/kernel.h"

#define EXPORTED __attribute__((visibility("default")))

static const uint64_t patience_ns = 5 * NS_PER_SECOND;

// What this JVM cannot do is refused before any file is touched.
static int start(const char *text, jfrtool_error *error) {
    Options options;
    Failure failure;
    bool is_valid = options_parse(&options, text, false, &failure);
    const char *obstacle = is_valid ? jvm_obstacle(&options) : NULL;
    if (!obstacle) return jfrtool_start(text, error);
    snprintf(error->message, sizeof error->message, "%s", obstacle);
    return ENOTSUP;
}

// For a JVM that is running: the next thing that the program does is recorded in full.
static int start_now(const char *text, jfrtool_error *error) {
    int code = start(text, error);
    if (!code) agent_await(patience_ns);
    return code;
}

static int report(int code, const jfrtool_error *error) {
    if (code) complain("%s", error->message);
    return code;
}

static void on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    (void)jvmti, (void)thread;
    JavaVM *java_vm;
    if (CALL(GetJavaVM, jni, &java_vm) != 0) return;
    agent_introduce(java_vm);
    agent_await(patience_ns);
}

EXPORTED jint Agent_OnLoad(JavaVM *java_vm, char *options, void *unused) {
    (void)unused;
    jfrtool_error error;
    int code = report(start(options, &error), &error);
    const jvmtiEventCallbacks callbacks = {{ON_EVENT(VMInit, on_vm_init)}};
    jvmtiEnv *jvmti;
    if (!code && CALL(GetEnv, java_vm, (void **)&jvmti, JVMTI_VERSION_1_1) == 0 &&
        !CALL(SetEventCallbacks, jvmti, &callbacks, sizeof callbacks))
        jvmti_notify(jvmti, JVMTI_EVENT_VM_INIT, true);
    // Under `jfrtool record` the program is recorded already, and can run.
    return code == EALREADY ? 0 : code;
}

// The attach protocol carries only a short text one way and a number back. So `jfrtool record`
// puts the options in a file, and finds there the error's number, a line end and its message.
static int answer_request(const char *path) {
    char text[OPTIONS_TEXT_SIZE];
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0) return errno;
    ssize_t size = read(fd, text, sizeof text - 1);
    text[size > 0 ? size : 0] = 0;
    jfrtool_error error = {"the request is empty"};
    int code = size > 0 ? start_now(text, &error) : EINVAL;
    size = snprintf(text, sizeof text, "%d\n%s", code, error.message);
    code = ftruncate(fd, 0) == 0 && pwrite(fd, text, (size_t)size, 0) == size ? 0 : EIO;
    close(fd);
    return code;
}

EXPORTED jint Agent_OnAttach(JavaVM *java_vm, char *options, void *unused) {
    (void)java_vm, (void)unused;
    if (options && options[0] == '@') return answer_request(options + 1);
    jfrtool_error error;
    return report(start_now(options, &error), &error);
}

static void call_from_java(JNIEnv *jni, int (*action)(const char *, jfrtool_error *),
                           jstring text) {
    const char *given = text ? CALL(GetStringUTFChars, jni, text, NULL) : "";
    if (!given) return; // with an OutOfMemoryError
    char *copy = strdup(given);
    if (text) CALL(ReleaseStringUTFChars, jni, text, given);
    if (copy) text_to_utf8(copy, strlen(copy));
    jfrtool_error error = {"there is not enough memory"};
    int code = copy ? action(copy, &error) : ENOMEM;
    free(copy);
    if (!code) return;
    const char *name = code == EINVAL ? "java/lang/IllegalArgumentException"
                       : code == EALREADY || code == ESRCH || code == ENOTSUP
                           ? "java/lang/IllegalStateException"
                           : "java/io/IOException";
    jclass type = CALL(FindClass, jni, name);
    if (type) CALL(ThrowNew, jni, type, error.message);
}

static int stop(const char *unused, jfrtool_error *error) {
    (void)unused;
    return jfrtool_stop(error);
}

EXPORTED void Java_jfrtool_Recorder_start(JNIEnv *jni, jclass type, jstring options) {
    (void)type;
    call_from_java(jni, start_now, options);
}

EXPORTED void Java_jfrtool_Recorder_dump(JNIEnv *jni, jclass type, jstring path) {
    (void)type;
    call_from_java(jni, jfrtool_dump, path);
}

EXPORTED void Java_jfrtool_Recorder_stop(JNIEnv *jni, jclass type) {
    (void)type;
    call_from_java(jni, stop, NULL);
}

#endif
