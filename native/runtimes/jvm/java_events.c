#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/java_events.h"

#include <stdio.h>

#include "runtimes/jvm/agent.h"
#include "runtimes/jvm/encodings.h"

// Compiled code gets to the JVM through a stub, which says nothing about the event.
static void drop_stubs(const Capture *capture) {
    Frame *frames = capture->stack->frames;
    uint32_t count = capture->sample->frame_count, stubs = 0;
    while (stubs + 1 < count && frames[stubs].origin == ORIGIN_JAVA &&
           frames[stubs].module == FRAME_NATIVE)
        stubs++;
    capture->sample->frame_count = count - stubs;
    memmove(frames, frames + stubs, (count - stubs) * sizeof *frames);
}

// An array keeps its signature, and a class loses the `L` and `;` around its name.
static bool copy_name(jclass type, char *name, size_t room) {
    char *signature;
    if (CALL(GetClassSignature, agent.jvmti, type, &signature, NULL)) return false;
    size_t length = text_to_utf8(signature, strlen(signature));
    bool is_class = signature[0] == 'L';
    (void)snprintf(name, room, "%.*s", (int)(is_class ? length - 2 : length), signature + is_class);
    jvmti_free(agent.jvmti, signature);
    return true;
}

bool java_event_capture(Capture *capture, const Sample *event, JNIEnv *jni, jclass type) {
    char name[1024];
    if (!copy_name(type, name, sizeof name) || !capture_begin(capture, event)) return false;
    uintptr_t thread = (uintptr_t)jni - agent.jni_offset;
    java_stack_find_top(agent.jvm, thread, &capture->stack->walker.registers);
    capture_walk(capture, &(WalkedThread){capture->sample->tid, NULL, false});
    drop_stubs(capture);
    capture_add_text(capture, name, sizeof name);
    return true;
}

#endif
