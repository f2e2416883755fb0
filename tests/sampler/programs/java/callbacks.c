// The native method of Known.java.
#include <jni.h>
#include <time.h>

__attribute__((noinline)) static void spin_in_c(void) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int count = 0; count < 100000; count++) continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 100000000);
}

JNIEXPORT void Java_Known_throughC(JNIEnv *jni, jclass type, jobject callback) {
    spin_in_c();
    type = (*jni)->GetObjectClass(jni, callback);
    (*jni)->CallVoidMethod(jni, callback, (*jni)->GetMethodID(jni, type, "run", "()V"));
    (*jni)->ExceptionCheck(jni); // or -Xcheck:jni complains
}
