// Creates a JVM of its own, as `embedder LIBJVM OPTION...`, and runs Service.work in it.
#include <dlfcn.h>
#include <jni.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void quit(int signal) {
    _exit(signal);
}

__attribute__((noinline)) static void call_java(JNIEnv *jni) {
    jclass type = (*jni)->FindClass(jni, "Service");
    (*jni)->CallStaticVoidMethod(jni, type, (*jni)->GetStaticMethodID(jni, type, "work", "()V"));
}

int main(int count, char **arguments) {
    jint (*create)(JavaVM **, JNIEnv **, void *);
    *(void **)&create = dlsym(dlopen(arguments[1], RTLD_NOW), "JNI_CreateJavaVM");
    // With no options it creates none, and would end at a SIGQUIT.
    if (count == 2) {
        signal(SIGQUIT, quit);
        puts("ready");
        fflush(stdout);
        return getchar() != EOF;
    }
    JavaVMOption options[8];
    for (int index = 2; index < count; index++) options[index - 2].optionString = arguments[index];
    JavaVM *vm;
    JNIEnv *jni;
    if (create(&vm, &jni, &(JavaVMInitArgs){JNI_VERSION_1_6, count - 2, options, JNI_FALSE}))
        return 1;
    call_java(jni);
    return (*vm)->DestroyJavaVM(vm);
}
