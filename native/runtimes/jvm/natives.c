#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/natives.h"

#include "runtimes/jvm/agent.h"

// The JVM prints a warning unless the JDK's methods are bound by a call from a class of the boot
// loader, so the agent defines one:
//
//     final class jfrtool.Binder { static void enter() { bind(); } static native void bind(); }
static const char binder_class[] =
    "\xca\xfe\xba\xbe\0\0\0\x32"         // version 50
    "\0\x0b"                             // ten constants:
    "\x01\0\x0ejfrtool/Binder"           // 1
    "\x07\0\x01"                         // 2, that class
    "\x01\0\x10java/lang/Object"         // 3
    "\x07\0\x03"                         // 4, that class
    "\x01\0\5enter"                      // 5
    "\x01\0\4bind"                       // 6
    "\x01\0\x03()V"                      // 7
    "\x0c\0\x06\0\x07"                   // 8, bind()V
    "\x0a\0\x02\0\x08"                   // 9, Binder.bind()V
    "\x01\0\4Code"                       // 10
    "\0\x30\0\x02\0\x04\0\0\0\0"         // final, extends Object; no interfaces or fields
    "\0\x02"                             // two methods:
    "\x01\x08\0\x06\0\x07\0\0"           // static native bind
    "\0\x08\0\x05\0\x07\0\x01"           // static enter, with
    "\0\x0a\0\0\0\x10\0\0\0\0\0\0\0\x04" // four bytes of code:
    "\xb8\0\x09\xb1"                     // invokestatic bind; return
    "\0\0\0\0"                           // no handlers or attributes
    "\0\0";                              // nor has the class

static struct {
    jclass type;
    JNINativeMethod method;
    bool is_done;
} pending;

static void bind_pending(JNIEnv *jni, jclass binder) {
    (void)binder;
    pending.is_done = CALL(RegisterNatives, jni, pending.type, &pending.method, 1) == 0;
}

static JNINativeMethod native_method(const char *name, const char *descriptor,
                                     AnyFunction function) {
    return (JNINativeMethod){(char *)name, (char *)descriptor, (void *)(uintptr_t)function};
}

// Another copy of this library may have defined it.
static jclass find_binder(JNIEnv *jni) {
    static jclass binder;
    if (binder) return binder;
    jclass found = CALL(DefineClass, jni, "jfrtool/Binder", NULL, (const jbyte *)binder_class,
                        sizeof binder_class - 1);
    if (jni_has_failed(jni)) found = CALL(FindClass, jni, "jfrtool/Binder");
    return binder = found ? CALL(NewGlobalRef, jni, found) : NULL;
}

// A method's id points to the method, and a native one is followed by its function.
static AnyFunction function_of(jmethodID id) {
    const Hotspot *vm = &agent.jvm->vm;
    uintptr_t method = hotspot_read_word(vm, (uintptr_t)id);
    uintptr_t function = method ? hotspot_read_word(vm, method + vm->method.size) : 0;
    Dl_info library;
    return function && dladdr((void *)function, &library) ? (AnyFunction)function : NULL;
}

bool natives_bind(JNIEnv *jni, jclass type, const char *name, const char *descriptor,
                  AnyFunction function) {
    JNINativeMethod bind = native_method("bind", "()V", (AnyFunction)bind_pending);
    jclass binder = find_binder(jni);
    jmethodID enter = binder ? CALL(GetStaticMethodID, jni, binder, "enter", "()V") : NULL;
    if (!enter || CALL(RegisterNatives, jni, binder, &bind, 1) != 0) return false;
    pending.type = CALL(NewGlobalRef, jni, type);
    pending.method = native_method(name, descriptor, function);
    pending.is_done = false;
    if (pending.type) CALL(CallStaticVoidMethod, jni, binder, enter);
    return !jni_has_failed(jni) && pending.is_done;
}

bool natives_intercept(JNIEnv *jni, jclass type, const char *name, const char *descriptor,
                       AnyFunction replacement, AnyFunction *original) {
    if (*original) return true;
    jmethodID id = CALL(GetMethodID, jni, type, name, descriptor);
    *original = id ? function_of(id) : NULL;
    if (*original && !natives_bind(jni, type, name, descriptor, replacement)) *original = NULL;
    jni_has_failed(jni);
    return *original;
}

#endif
