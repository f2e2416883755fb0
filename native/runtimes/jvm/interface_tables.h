// The parts of JNI and JVMTI that the agent uses, in the names of the JDK's headers, so that the
// build needs no JDK. A test compiles these lists against the real ones.
#pragma once

// clang-format off

// The slot in the table of functions, the result, the name and the parameters.
#define INVOCATION_FUNCTIONS(F) \
    F(5, jint, DetachCurrentThread, (JavaVM *)) \
    F(6, jint, GetEnv, (JavaVM *, void **, jint)) \
    F(7, jint, AttachCurrentThreadAsDaemon, (JavaVM *, void **, void *))

#define JNI_FUNCTIONS(F) \
    F(5, jclass, DefineClass, (JNIEnv *, const char *, jobject, const jbyte *, jsize)) \
    F(6, jclass, FindClass, (JNIEnv *, const char *)) \
    F(11, jboolean, IsAssignableFrom, (JNIEnv *, jclass, jclass)) \
    F(14, jint, ThrowNew, (JNIEnv *, jclass, const char *)) \
    F(17, void, ExceptionClear, (JNIEnv *)) \
    F(19, jint, PushLocalFrame, (JNIEnv *, jint)) \
    F(20, jobject, PopLocalFrame, (JNIEnv *, jobject)) \
    F(21, jobject, NewGlobalRef, (JNIEnv *, jobject)) \
    F(23, void, DeleteLocalRef, (JNIEnv *, jobject)) \
    F(24, jboolean, IsSameObject, (JNIEnv *, jobject, jobject)) \
    F(26, jint, EnsureLocalCapacity, (JNIEnv *, jint)) \
    F(28, jobject, NewObject, (JNIEnv *, jclass, jmethodID, ...)) \
    F(31, jclass, GetObjectClass, (JNIEnv *, jobject)) \
    F(32, jboolean, IsInstanceOf, (JNIEnv *, jobject, jclass)) \
    F(33, jmethodID, GetMethodID, (JNIEnv *, jclass, const char *, const char *)) \
    F(34, jobject, CallObjectMethod, (JNIEnv *, jobject, jmethodID, ...)) \
    F(94, jfieldID, GetFieldID, (JNIEnv *, jclass, const char *, const char *)) \
    F(95, jobject, GetObjectField, (JNIEnv *, jobject, jfieldID)) \
    F(96, jboolean, GetBooleanField, (JNIEnv *, jobject, jfieldID)) \
    F(97, jbyte, GetByteField, (JNIEnv *, jobject, jfieldID)) \
    F(98, jchar, GetCharField, (JNIEnv *, jobject, jfieldID)) \
    F(99, jshort, GetShortField, (JNIEnv *, jobject, jfieldID)) \
    F(100, jint, GetIntField, (JNIEnv *, jobject, jfieldID)) \
    F(101, jlong, GetLongField, (JNIEnv *, jobject, jfieldID)) \
    F(102, jfloat, GetFloatField, (JNIEnv *, jobject, jfieldID)) \
    F(103, jdouble, GetDoubleField, (JNIEnv *, jobject, jfieldID)) \
    F(113, jmethodID, GetStaticMethodID, (JNIEnv *, jclass, const char *, const char *)) \
    F(114, jobject, CallStaticObjectMethod, (JNIEnv *, jclass, jmethodID, ...)) \
    F(117, jboolean, CallStaticBooleanMethod, (JNIEnv *, jclass, jmethodID, ...)) \
    F(132, jlong, CallStaticLongMethod, (JNIEnv *, jclass, jmethodID, ...)) \
    F(141, void, CallStaticVoidMethod, (JNIEnv *, jclass, jmethodID, ...)) \
    F(164, jsize, GetStringLength, (JNIEnv *, jstring)) \
    F(167, jstring, NewStringUTF, (JNIEnv *, const char *)) \
    F(169, const char *, GetStringUTFChars, (JNIEnv *, jstring, jboolean *)) \
    F(170, void, ReleaseStringUTFChars, (JNIEnv *, jstring, const char *)) \
    F(171, jsize, GetArrayLength, (JNIEnv *, jarray)) \
    F(215, jint, RegisterNatives, (JNIEnv *, jclass, const JNINativeMethod *, jint)) \
    F(219, jint, GetJavaVM, (JNIEnv *, JavaVM **)) \
    F(220, void, GetStringRegion, (JNIEnv *, jstring, jsize, jsize, jchar *)) \
    F(226, jweak, NewWeakGlobalRef, (JNIEnv *, jobject)) \
    F(227, void, DeleteWeakGlobalRef, (JNIEnv *, jweak)) \
    F(228, jboolean, ExceptionCheck, (JNIEnv *))

#define JVMTI_FUNCTIONS(F) \
    F(1, jvmtiError, SetEventNotificationMode, (jvmtiEnv *, jvmtiEventMode, jvmtiEvent, jthread, ...)) \
    F(3, jvmtiError, GetAllThreads, (jvmtiEnv *, jint *, jthread **)) \
    F(8, jvmtiError, GetThreadInfo, (jvmtiEnv *, jthread, jvmtiThreadInfo *)) \
    F(11, jvmtiError, RunAgentThread, (jvmtiEnv *, jthread, jvmtiStartFunction, const void *, jint)) \
    F(12, jvmtiError, GetTopThreadGroups, (jvmtiEnv *, jint *, jthreadGroup **)) \
    F(17, jvmtiError, GetCurrentThread, (jvmtiEnv *, jthread *)) \
    F(44, jvmtiError, IsModifiableClass, (jvmtiEnv *, jclass, jboolean *)) \
    F(45, jvmtiError, Allocate, (jvmtiEnv *, jlong, unsigned char **)) \
    F(46, jvmtiError, Deallocate, (jvmtiEnv *, unsigned char *)) \
    F(47, jvmtiError, GetClassSignature, (jvmtiEnv *, jclass, char **, char **)) \
    F(51, jvmtiError, GetClassMethods, (jvmtiEnv *, jclass, jint *, jmethodID **)) \
    F(56, jvmtiError, GetClassLoader, (jvmtiEnv *, jclass, jobject *)) \
    F(63, jvmtiError, GetMethodName, (jvmtiEnv *, jmethodID, char **, char **, char **)) \
    F(65, jvmtiError, GetMethodModifiers, (jvmtiEnv *, jmethodID, jint *)) \
    F(77, jvmtiError, GetLoadedClasses, (jvmtiEnv *, jint *, jclass **)) \
    F(101, jvmtiError, GetThreadLocalStorage, (jvmtiEnv *, jthread, void **)) \
    F(102, jvmtiError, SetThreadLocalStorage, (jvmtiEnv *, jthread, const void *)) \
    F(103, jvmtiError, GetStackTrace, (jvmtiEnv *, jthread, jint, jint, jvmtiFrameInfo *, jint *)) \
    F(121, jvmtiError, SetEventCallbacks, (jvmtiEnv *, const jvmtiEventCallbacks *, jint)) \
    F(122, jvmtiError, GenerateEvents, (jvmtiEnv *, jvmtiEvent)) \
    F(141, jvmtiError, AddCapabilities, (jvmtiEnv *, const jvmtiCapabilities *)) \
    F(142, jvmtiError, RelinquishCapabilities, (jvmtiEnv *, const jvmtiCapabilities *)) \
    F(151, jvmtiError, RetransformClasses, (jvmtiEnv *, jint, const jclass *)) \
    F(155, jvmtiError, SetHeapSamplingInterval, (jvmtiEnv *, jint))

// The event's number, its name, and its callback's name and parameters.
#define JVMTI_EVENTS(F) \
    F(50, JVMTI_EVENT_VM_INIT, VMInit, (jvmtiEnv *, JNIEnv *, jthread)) \
    F(51, JVMTI_EVENT_VM_DEATH, VMDeath, (jvmtiEnv *, JNIEnv *)) \
    F(52, JVMTI_EVENT_THREAD_START, ThreadStart, (jvmtiEnv *, JNIEnv *, jthread)) \
    F(53, JVMTI_EVENT_THREAD_END, ThreadEnd, (jvmtiEnv *, JNIEnv *, jthread)) \
    F(54, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, ClassFileLoadHook, (jvmtiEnv *, JNIEnv *, jclass, jobject, const char *, jobject, jint, const unsigned char *, jint *, unsigned char **)) \
    F(70, JVMTI_EVENT_DYNAMIC_CODE_GENERATED, DynamicCodeGenerated, (jvmtiEnv *, const char *, const void *, jint)) \
    F(75, JVMTI_EVENT_MONITOR_CONTENDED_ENTER, MonitorContendedEnter, (jvmtiEnv *, JNIEnv *, jthread, jobject)) \
    F(76, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, MonitorContendedEntered, (jvmtiEnv *, JNIEnv *, jthread, jobject)) \
    F(82, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, GarbageCollectionFinish, (jvmtiEnv *)) \
    F(86, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, SampledObjectAlloc, (jvmtiEnv *, JNIEnv *, jthread, jobject, jclass, jlong))

// The bit, and its name.
#define JVMTI_CAPABILITIES(F) \
    F(28, can_generate_monitor_events) \
    F(31, can_generate_garbage_collection_events) \
    F(37, can_retransform_classes) \
    F(43, can_generate_sampled_object_alloc_events)

#define INTERFACE_CONSTANTS(F) \
    F(0x00010006, JNI_VERSION_1_6) \
    F(0x30010100, JVMTI_VERSION_1_1) \
    F(5, JVMTI_THREAD_NORM_PRIORITY)

// The type, and its members.
#define INTERFACE_STRUCTS(F) \
    F(JavaVMAttachArgs, jint version; char *name; jobject group;) \
    F(JNINativeMethod, char *name; char *signature; void *fnPtr;) \
    F(jvmtiFrameInfo, jmethodID method; jlocation location;) \
    F(jvmtiThreadInfo, char *name; jint priority; jboolean is_daemon; jthreadGroup thread_group; jobject context_class_loader;)

// clang-format on
