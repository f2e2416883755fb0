#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/java_events.h"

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

// The JVM is asked first: it may hold this thread, which must not have a lane then.
bool java_event_capture(Capture *capture, const Sample *event, JNIEnv *jni, jclass type) {
    char *signature;
    if (CALL(GetClassSignature, agent.jvmti, type, &signature, NULL)) return false;
    bool is_begun = capture_begin(capture, event);
    if (is_begun) {
        uintptr_t thread = (uintptr_t)jni - agent.jni_offset;
        java_stack_find_top(agent.jvm, thread, &capture->stack->walker.registers);
        capture_walk(capture, &(WalkedThread){capture->sample->tid, NULL, false});
        drop_stubs(capture);
        // An array keeps its signature, and a class loses the `L` and `;` around its name.
        size_t length = text_to_utf8(signature, strlen(signature));
        bool is_class = signature[0] == 'L';
        capture_add_text(capture, signature + is_class, is_class ? length - 2 : length);
    }
    jvmti_free(agent.jvmti, signature);
    return is_begun;
}

#endif
