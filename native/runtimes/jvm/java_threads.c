#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/java_threads.h"

#include <string.h>

static void store(VersionedThread *place, const JavaThread *thread, uint64_t number) {
    place->version = 1;
    atomic_thread_fence(memory_order_seq_cst);
    place->thread = *thread;
    place->version = 2 * number;
}

// Returns the number that it was stored under, or zero.
static uint64_t load(VersionedThread *place, pid_t tid, JavaThread *thread) {
    uint64_t version = place->version;
    *thread = place->thread;
    atomic_thread_fence(memory_order_seq_cst);
    return version % 2 == 0 && version == place->version && thread->tid == tid ? version / 2 : 0;
}

// MOST_JAVA_THREADS if it has none.
static size_t slot_of(JavaThreads *threads, pid_t tid) {
    size_t number = tid > 0 && tid < MOST_TIDS ? threads->slot_of[tid] : 0;
    return number ? number - 1 : MOST_JAVA_THREADS;
}

static size_t new_slot(JavaThreads *threads) {
    if (threads->free_count) return threads->free_slots[--threads->free_count];
    return threads->slot_count < MOST_JAVA_THREADS ? threads->slot_count++ : MOST_JAVA_THREADS;
}

static bool is_same(const JavaThread *one, const JavaThread *other) {
    return one->address == other->address && one->id == other->id &&
           strcmp(one->name, other->name) == 0;
}

static bool update(JavaThreads *threads, const JavaThread *thread, uint64_t known_since) {
    if (thread->tid <= 0 || thread->tid >= MOST_TIDS) return false;
    pthread_mutex_lock(&threads->lock);
    size_t slot = slot_of(threads, thread->tid);
    bool is_new = slot == MOST_JAVA_THREADS, is_news = false;
    if (is_new) slot = new_slot(threads);
    if (slot < MOST_JAVA_THREADS && (is_new || threads->slots[slot].confirmed <= known_since)) {
        VersionedThread *current = &threads->slots[slot].current;
        threads->slots[slot].confirmed = ++threads->changes;
        is_news = is_new || !is_same(&current->thread, thread);
        if (is_news) store(current, thread, threads->changes);
        threads->slot_of[thread->tid] = (uint16_t)(slot + 1);
    }
    pthread_mutex_unlock(&threads->lock);
    return is_news;
}

static void release(JavaThreads *threads, size_t slot) {
    threads->slot_of[threads->slots[slot].current.thread.tid] = 0;
    threads->slots[slot].current.version = 1;
    threads->free_slots[threads->free_count++] = (uint16_t)slot;
}

void java_threads_put(JavaThreads *threads, const JavaThread *thread) {
    update(threads, thread, UINT64_MAX);
}

void java_threads_remove(JavaThreads *threads, pid_t tid) {
    pthread_mutex_lock(&threads->lock);
    size_t slot = slot_of(threads, tid);
    if (slot < MOST_JAVA_THREADS) release(threads, slot);
    pthread_mutex_unlock(&threads->lock);
}

uint64_t java_threads_begin_survey(JavaThreads *threads) {
    pthread_mutex_lock(&threads->lock);
    uint64_t survey = threads->changes;
    pthread_mutex_unlock(&threads->lock);
    return survey;
}

bool java_threads_confirm(JavaThreads *threads, uint64_t survey, const JavaThread *thread) {
    return update(threads, thread, survey);
}

void java_threads_end_survey(JavaThreads *threads, uint64_t survey) {
    pthread_mutex_lock(&threads->lock);
    for (size_t slot = 0; slot < threads->slot_count; slot++)
        if (threads->slots[slot].current.version % 2 == 0 &&
            threads->slots[slot].confirmed <= survey)
            release(threads, slot);
    pthread_mutex_unlock(&threads->lock);
}

uintptr_t java_threads_sample(JavaThreads *threads, pid_t tid, uint64_t *handle) {
    size_t slot = slot_of(threads, tid);
    if (slot == MOST_JAVA_THREADS) return 0;
    JavaThread thread;
    uint64_t version = load(&threads->slots[slot].current, tid, &thread);
    // A thread that is caught while it is renamed keeps its address.
    if (!version) return thread.tid == tid ? thread.address : 0;
    bool is_current = threads->slots[slot].handle_version == version;
    *handle = threads->slots[slot].handle;
    if (!is_current || threads->last_handle - *handle > RECENT_NAMES / 2) {
        *handle = ++threads->last_handle;
        store(&threads->recent[*handle % RECENT_NAMES], &thread, *handle);
        threads->slots[slot].handle = *handle;
        threads->slots[slot].handle_version = version;
    }
    return thread.address;
}

bool java_threads_recall(JavaThreads *threads, pid_t tid, uint64_t handle, JavaThread *thread) {
    if (handle && load(&threads->recent[handle % RECENT_NAMES], tid, thread) == handle) return true;
    size_t slot = slot_of(threads, tid);
    return slot < MOST_JAVA_THREADS && load(&threads->slots[slot].current, tid, thread);
}

#endif
