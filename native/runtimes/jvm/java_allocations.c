#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/java_allocations.h"

#include <sched.h>
#include <stdlib.h>

#include "runtimes/jvm/agent.h"
#include "runtimes/jvm/java_events.h"
#include "sampler/kernel.h"
#include "sampler/shortfalls.h"

enum { MOST_KEPT_BYTES = 128 << 20 };

// The name of its class follows the frames.
typedef struct Kept {
    struct Kept *next;
    jweak object;
    size_t size;
    unsigned generation, collections_before;
    atomic_bool has_survived;
    bool is_written;
    Sample sample;
    Frame frames[];
} Kept;

static struct {
    _Atomic uint64_t interval;
    atomic_bool records_all, keeps_objects;
    atomic_uint generation; // stacks mean nothing to a later recording
    atomic_uint collections, reviewed_collections;
    bool is_claimed;
    // Any thread adds at the front, and only the agent's removes. No JNI call is made under it.
    pthread_mutex_t lock;
    Kept *_Atomic first;
    atomic_size_t kept_bytes;
} allocations = {.lock = PTHREAD_MUTEX_INITIALIZER};

// 1 - e^-x, without libm.
static double chance_of_sample(double intervals) {
    enum { CERTAIN = 32, HALVINGS = 12 };
    if (intervals > CERTAIN) return 1;
    double x = intervals / (1 << HALVINGS), chance = x - x * x / 2 + x * x * x / 6;
    for (int each = 0; each < HALVINGS; each++) chance *= 2 - chance;
    return chance;
}

// JDK 11 takes the bytes that a sampled object has beyond the picked one off the next distance, if
// that is long enough. So the object after a sampled one has a better chance than others.
static double objects_per_sample(double intervals) {
    double chance = chance_of_sample(intervals);
    if (hotspot_release(&agent.jvm->vm) > 11) return 1 / chance;
    double is_long_enough = intervals * (1 - chance) / chance;
    return is_long_enough / chance + 1 - is_long_enough;
}

static Kept *copy_of(const Capture *capture) {
    const Sample *sample = capture->sample;
    size_t payload = sample->frame_count * sizeof(Frame) + sample->text_size;
    size_t size = sizeof(Kept) + payload;
    Kept *kept = allocations.kept_bytes + size <= MOST_KEPT_BYTES ? malloc(size) : NULL;
    if (!kept) {
        add_warning("some live objects are not recorded: there are too many; raise the interval");
        return NULL;
    }
    *kept = (Kept){.size = size,
                   .generation = allocations.generation,
                   .collections_before = allocations.collections,
                   .sample = *sample};
    memcpy(kept->frames, capture->stack->frames, payload);
    kept->sample.type = TYPE_LIVE_OBJECT;
    kept->sample.values[1] = sample->ticks;
    return kept;
}

static void keep(JNIEnv *jni, Kept *kept, jobject object) {
    if (!(kept->object = CALL(NewWeakGlobalRef, jni, object))) {
        jni_has_failed(jni);
        free(kept);
        return;
    }
    allocations.kept_bytes += kept->size;
    pthread_mutex_lock(&allocations.lock);
    kept->next = allocations.first;
    allocations.first = kept;
    pthread_mutex_unlock(&allocations.lock);
}

void java_allocations_on_sample(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object,
                                jclass type, jlong size) {
    (void)jvmti, (void)thread;
    uint64_t interval = allocations.interval;
    if (!interval || size <= 0) return;
    double weight = (double)size * objects_per_sample((double)size / (double)interval);
    Sample event = {.type = TYPE_OBJECT_ALLOCATION_SAMPLE, .values = {(uint64_t)weight}};
    Capture capture;
    if (!java_event_capture(&capture, &event, jni, type)) return;
    Kept *kept = allocations.keeps_objects ? copy_of(&capture) : NULL;
    if (allocations.records_all)
        capture_submit(&capture);
    else
        capture_abandon(&capture);
    if (kept) keep(jni, kept, object);
}

void java_allocations_on_collection(jvmtiEnv *jvmti) {
    (void)jvmti;
    allocations.collections++;
}

// `before` is null if it was the first, which it may no longer be.
static void drop(JNIEnv *jni, Kept *before, Kept *kept) {
    pthread_mutex_lock(&allocations.lock);
    if (!before && allocations.first != kept)
        for (before = allocations.first; before->next != kept;) before = before->next;
    if (before)
        before->next = kept->next;
    else
        allocations.first = kept->next;
    pthread_mutex_unlock(&allocations.lock);
    allocations.kept_bytes -= kept->size;
    CALL(DeleteWeakGlobalRef, jni, kept->object);
    free(kept);
}

static void drop_the_dead(JNIEnv *jni) {
    unsigned collections = allocations.collections;
    for (Kept *before = NULL, *kept = allocations.first, *next; kept; kept = next) {
        next = kept->next;
        if (kept->generation != allocations.generation ||
            CALL(IsSameObject, jni, kept->object, NULL)) {
            drop(jni, before, kept);
            continue;
        }
        kept->has_survived = (int)(collections - kept->collections_before) > 0;
        before = kept;
    }
    allocations.reviewed_collections = collections;
}

bool java_allocations_are_behind(void) {
    return allocations.keeps_objects && allocations.reviewed_collections != allocations.collections;
}

void java_allocations_review(JNIEnv *jni) {
    if (java_allocations_are_behind()) drop_the_dead(jni);
}

// Only one agent at a time can have it, so it is given back.
static bool claim_sampler(bool is_wanted) {
    if (is_wanted == allocations.is_claimed) return true;
    if (!is_wanted) jvmti_notify(agent.jvmti, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, false);
    if (!jvmti_claim(agent.jvmti, can_generate_sampled_object_alloc_events, is_wanted))
        return false;
    allocations.is_claimed = is_wanted;
    return true;
}

void java_allocations_sample(JNIEnv *jni, uint64_t allocation_interval, uint64_t live_interval) {
    jvmtiEnv *jvmti = agent.jvmti;
    java_allocations_mute();
    drop_the_dead(jni);
    uint64_t interval = allocation_interval ? allocation_interval : live_interval;
    if (live_interval && live_interval < interval) interval = live_interval;
    if (interval > INT32_MAX) interval = INT32_MAX;
    if (live_interval) jvmti_claim(jvmti, can_generate_garbage_collection_events, true);
    jvmti_notify(jvmti, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, live_interval);
    if (!claim_sampler(interval))
        add_warning("allocations are not recorded: another agent is sampling them");
    if (!allocations.is_claimed) return;
    allocations.records_all = allocation_interval;
    allocations.keeps_objects = live_interval;
    allocations.interval = interval;
    CALL(SetHeapSamplingInterval, jvmti, (jint)interval);
    jvmti_notify(jvmti, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, true);
}

void java_allocations_mute(void) {
    allocations.interval = 0;
    allocations.keeps_objects = false;
    allocations.generation++;
}

// The thread that holds the lock may be the one that is exiting, from a signal handler.
static bool try_to_lock(void) {
    for (uint64_t deadline_ns = now_ns() + NS_PER_SECOND; now_ns() < deadline_ns; sched_yield())
        if (pthread_mutex_trylock(&allocations.lock) == 0) return true;
    return false;
}

void java_allocations_write_live(Recording *recording) {
    if (!allocations.keeps_objects) return;
    if (java_allocations_are_behind()) agent_await(NS_PER_SECOND);
    if (!try_to_lock()) return;
    for (Kept *kept = allocations.first; kept; kept = kept->next) {
        if (!kept->has_survived || kept->is_written || kept->generation != allocations.generation)
            continue;
        recording_add_sample(recording, &kept->sample, kept->frames);
        kept->is_written = true;
    }
    pthread_mutex_unlock(&allocations.lock);
}

#endif
