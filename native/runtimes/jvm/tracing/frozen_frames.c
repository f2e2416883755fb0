#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/frozen_frames.h"

#include <stdlib.h>

#include "runtimes/jvm/agent.h"
#include "runtimes/jvm/java_frames.h"
#include "writer/types.h"

enum { MOST_FRAMES = 2048 };

// The JVM's own list. It is taken before the capture, which must not wait for a safepoint.
typedef struct {
    jint count;
    jvmtiFrameInfo frames[MOST_FRAMES];
} Listing;

static jclass virtual_thread;

void frozen_frames_prepare(JNIEnv *jni) {
    jclass type = CALL(FindClass, jni, "java/lang/VirtualThread");
    if (!jni_has_failed(jni)) virtual_thread = CALL(NewGlobalRef, jni, type);
}

static bool is_frozen_mark(const Frame *frame) {
    return frame->origin == ORIGIN_JAVA && frame->module == JAVA_MARK &&
           frame->function == MARK_FROZEN_FRAMES;
}

// How it ran is not known. A method's id points to the method.
static bool identify(MethodReader *reader, const jvmtiFrameInfo *listed, Frame *frame) {
    Method method;
    reader->is_held = false;
    uintptr_t address = hotspot_read_word(&agent.jvm->vm, (uintptr_t)listed->method);
    if (!address || !methods_identify(reader, address, 0, &method)) return false;
    uint32_t index = listed->location > 0 ? (uint32_t)listed->location : 0;
    *frame = (Frame){ORIGIN_JAVA, FRAME_INTERPRETED, index, method.id};
    return true;
}

// A thread with native frames cannot have been frozen, so above the mark are only Java methods.
static void replace_mark(Stack *stack, const void *context) {
    const Listing *listing = context;
    MethodReader *reader = &((JavaWalk *)stack->scratch)->reader;
    Frame *frames = stack->frames, frame;
    uint32_t mark = 0, walked = 0;
    for (; mark < stack->count && !is_frozen_mark(&frames[mark]); mark++)
        walked += frames[mark].origin == ORIGIN_JAVA;
    if (mark == stack->count) return;
    jint next = (jint)walked;
    for (; next < listing->count && stack->count < stack->capacity; next++, mark++) {
        if (!identify(reader, &listing->frames[next], &frame)) return;
        memmove(frames + mark + 1, frames + mark, (stack->count++ - mark) * sizeof frame);
        frames[mark] = frame;
    }
    if (next == listing->count && next < MOST_FRAMES)
        memmove(frames + mark, frames + mark + 1, (--stack->count - mark) * sizeof frame);
}

void frozen_frames_report(JNIEnv *jni, TracedCall *call) {
    jthread thread;
    bool is_virtual = virtual_thread && !CALL(GetCurrentThread, agent.jvmti, &thread) && thread &&
                      CALL(IsInstanceOf, jni, thread, virtual_thread);
    Listing *listing = is_virtual ? malloc(sizeof *listing) : NULL;
    if (listing &&
        !CALL(GetStackTrace, agent.jvmti, NULL, 0, MOST_FRAMES, listing->frames, &listing->count)) {
        call->complete_stack = replace_mark;
        call->context = listing;
    }
    tracing_report(call);
    free(listing);
}

#endif
