#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/java_locks.h"

#include "runtimes/jvm/agent.h"
#include "runtimes/jvm/java_events.h"
#include "runtimes/jvm/natives.h"
#include "sampler/kernel.h"
#include "sampler/shortfalls.h"

// A thread takes its sample while it holds the lock that others want. So the interval doubles for
// as long as samples come faster than one in `SAMPLE_GAP_NS`, beyond a burst of `BURST`.
enum { SAMPLE_GAP_NS = 500000, BURST = 64, MOST_DOUBLINGS = 20 };

// A thread that parks for anything else, such as a condition or a pool, is idle and not held up.
static const char *const lock_names[] = {"java/util/concurrent/locks/AbstractOwnableSynchronizer",
                                         "java/util/concurrent/locks/StampedLock"};

static struct {
    _Atomic uint64_t interval_ns, start_ns, booked_until_ns;
    AnyFunction park;
    jfieldID blocker;
    jclass lock_types[LENGTH(lock_names)];
} locks;

// The time that a wait stands for, or zero if it is passed over.
static uint64_t weigh(uint64_t since, uint64_t now) {
    uint64_t interval = locks.interval_ns, booked = locks.booked_until_ns;
    if (!interval || since < locks.start_ns) return 0;
    uint64_t doublings = booked > now ? (booked - now) / ((uint64_t)BURST * SAMPLE_GAP_NS) : 0;
    if (interval <= NS_PER_SECOND)
        interval <<= doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS;
    uint64_t waited = now - since;
    if (waited >= interval) return waited;
    return scramble(scramble(since) ^ (uintptr_t)&interval) % interval < waited ? interval : 0;
}

static void record(JNIEnv *jni, const Sample *event, jobject lock) {
    uint64_t now = now_ns(), booked = locks.booked_until_ns;
    locks.booked_until_ns = (booked > now ? booked : now) + SAMPLE_GAP_NS;
    Capture capture;
    if (java_event_capture(&capture, event, jni, CALL(GetObjectClass, jni, lock)))
        capture_submit(&capture);
}

// The JVM keeps the time, since a virtual thread may get the monitor on another carrier.
void java_locks_on_wait(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor) {
    (void)jni, (void)thread, (void)monitor;
    CALL(SetThreadLocalStorage, jvmti, NULL, (void *)(uintptr_t)now_ns());
}

void java_locks_on_entry(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor) {
    (void)thread;
    uint64_t now = now_ns();
    void *kept;
    if (CALL(GetThreadLocalStorage, jvmti, NULL, &kept) || !kept) return;
    CALL(SetThreadLocalStorage, jvmti, NULL, NULL);
    uint64_t since = (uintptr_t)kept, weight = weigh(since, now);
    if (weight)
        record(jni, &(Sample){.type = TYPE_JAVA_MONITOR_ENTER, .ticks = since, .values = {weight}},
               monitor);
}

static jobject awaited_lock(JNIEnv *jni) {
    jthread thread;
    if (CALL(ExceptionCheck, jni) || CALL(GetCurrentThread, agent.jvmti, &thread)) return NULL;
    jobject blocker = CALL(GetObjectField, jni, thread, locks.blocker);
    for (size_t index = 0; blocker && index < LENGTH(lock_names); index++)
        if (CALL(IsInstanceOf, jni, blocker, locks.lock_types[index])) return blocker;
    return NULL;
}

static void on_park(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time) {
    const uint64_t none = (uint64_t)INT64_MIN;
    uint64_t since = locks.interval_ns ? now_ns() : 0;
    ((void (*)(JNIEnv *, jobject, jboolean, jlong))locks.park)(jni, unsafe, is_absolute, time);
    uint64_t weight = since ? weigh(since, now_ns()) : 0;
    jobject lock = weight ? awaited_lock(jni) : NULL;
    if (!lock) return;
    uint64_t timeout = time && !is_absolute ? (uint64_t)time : none;
    uint64_t until = is_absolute ? (uint64_t)time : none;
    record(jni,
           &(Sample){.type = TYPE_THREAD_PARK, .ticks = since, .values = {weight, timeout, until}},
           lock);
}

static bool intercept_parks(JNIEnv *jni) {
    if (locks.park) return true;
    for (size_t index = 0; index < LENGTH(lock_names); index++) {
        jclass type = CALL(FindClass, jni, lock_names[index]);
        if (!type || !(locks.lock_types[index] = CALL(NewGlobalRef, jni, type))) return false;
    }
    locks.blocker = CALL(GetFieldID, jni, agent.thread_class, "parkBlocker", "Ljava/lang/Object;");
    const char *name = agent.jvm->vm.is_jdk8 ? "sun/misc/Unsafe" : "jdk/internal/misc/Unsafe";
    jclass unsafe = locks.blocker ? CALL(FindClass, jni, name) : NULL;
    return unsafe &&
           natives_intercept(jni, unsafe, "park", "(ZJ)V", (AnyFunction)on_park, &locks.park);
}

void java_locks_sample(JNIEnv *jni, uint64_t interval_ns) {
    jvmtiEnv *jvmti = agent.jvmti;
    locks.start_ns = now_ns();
    locks.interval_ns = interval_ns;
    if (interval_ns && !jvmti_claim(jvmti, can_generate_monitor_events, true))
        add_warning("waits for monitors are not recorded: the JVM does not report them");
    jvmti_notify(jvmti, JVMTI_EVENT_MONITOR_CONTENDED_ENTER, interval_ns);
    jvmti_notify(jvmti, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, interval_ns);
    if (interval_ns && !intercept_parks(jni))
        add_warning("waits for java.util.concurrent locks are not recorded: this JVM parks its "
                    "threads in an unknown way");
    jni_has_failed(jni);
}

void java_locks_mute(void) {
    locks.interval_ns = 0;
}

#endif
