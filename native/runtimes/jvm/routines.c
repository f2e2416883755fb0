#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/routines.h"

#include "runtimes/jvm/agent.h"
#include "runtimes/jvm/code_cache.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static MethodReader reader;

static void add(Jvm *jvm, const char *name, uintptr_t start, size_t size) {
    size_t count = jvm->routine_count;
    Blob blob;
    methods_begin_reading(&reader, &jvm->methods);
    if (count == MOST_ROUTINES || !code_cache_find(&reader, start, &blob) ||
        blob.kind != BLOB_ROUTINES)
        return;
    for (size_t index = 0; index < count; index++)
        if (jvm->routines[index].start == start) return;
    NameId id = methods_intern_text(&reader, name);
    if (id == blob.name) return;
    jvm->routines[count] = (Routine){start, start + size, id};
    jvm->routine_count = count + 1;
}

void routines_on_generated(jvmtiEnv *jvmti, const char *name, const void *code, jint size) {
    (void)jvmti;
    pthread_mutex_lock(&lock);
    add(agent.jvm, name, (uintptr_t)code, (size_t)size);
    pthread_mutex_unlock(&lock);
}

// Some builds of older releases crash if this event is turned on while they make a stub.
void routines_follow(bool is_wanted) {
    if (hotspot_release(&agent.jvm->vm) < 17) return;
    jvmti_notify(agent.jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED, is_wanted);
    if (is_wanted) CALL(GenerateEvents, agent.jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
}

#endif
