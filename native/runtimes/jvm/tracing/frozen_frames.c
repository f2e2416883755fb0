#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/frozen_frames.h"

#include <stdlib.h>

#include "runtimes/jvm/agent.h"
#include "runtimes/jvm/java_frames.h"
#include "writer/types.h"

enum { MOST_FRAMES = 2048 };

typedef struct {
    jint count;
    jvmtiFrameInfo frames[MOST_FRAMES];
} Listing;

// The count of frames if there is none.
static uint32_t find_mark(const Stack *stack) {
    const Frame *each = stack->frames, *end = each + stack->count;
    while (each < end && !(each->origin == ORIGIN_JAVA && each->module == JAVA_MARK &&
                           each->function == MARK_FROZEN_FRAMES))
        each++;
    return (uint32_t)(each - stack->frames);
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

// The JVM answers only once a thread is mounted or unmounted, so under such code it never would.
static bool may_be_mounting(const Frame *frame) {
    if (frame->origin != ORIGIN_JAVA || frame->module == JAVA_MARK) return true;
    FrameName name = {0};
    methods_describe(&agent.jvm->methods, (NameId)frame->function, &name);
    if (!name.class_name || !name.name) return true;
    bool is_root = strcmp(name.name, "run") == 0 || strcmp(name.name, "enter0") == 0;
    return !is_root && (starts_with(name.class_name, "java/lang/VirtualThread") ||
                        starts_with(name.class_name, "jdk/internal/vm/Continuation"));
}

static bool is_good_enough(Stack *stack, void *needs_listing) {
    uint32_t mark = find_mark(stack);
    if (mark == stack->count) return true;
    for (uint32_t index = 0; index < mark; index++)
        if (may_be_mounting(&stack->frames[index])) return true;
    *(bool *)needs_listing = true;
    return false;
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

// The mark stays if the listing does not go with the walk, or ends early.
static bool replace_mark(Stack *stack, void *context) {
    const Listing *listing = context;
    MethodReader *reader = &((JavaWalk *)stack->scratch)->reader;
    Frame *frames = stack->frames, frame;
    uint32_t mark = find_mark(stack), count = (uint32_t)listing->count;
    if (!mark || mark == stack->count || mark > count ||
        !identify(reader, &listing->frames[mark - 1], &frame) ||
        frame.function != frames[mark - 1].function)
        return true;
    for (; mark < count && stack->count < stack->capacity; mark++) {
        if (!identify(reader, &listing->frames[mark], &frame)) return true;
        memmove(frames + mark + 1, frames + mark, (stack->count++ - mark) * sizeof frame);
        frames[mark] = frame;
    }
    if (mark == count && count < MOST_FRAMES)
        memmove(frames + mark, frames + mark + 1, (--stack->count - mark) * sizeof frame);
    return true;
}

// A capture must not wait for a safepoint, so the JVM is asked between two of them.
void frozen_frames_report(TracedCall call) {
    bool needs_listing = false;
    call.review_stack = is_good_enough;
    call.context = &needs_listing;
    tracing_report(&call);
    if (!needs_listing) return;
    jthread thread;
    Listing *listing = malloc(sizeof *listing);
    bool is_listed =
        listing && !CALL(GetCurrentThread, agent.jvmti, &thread) &&
        !CALL(GetStackTrace, agent.jvmti, thread, 0, MOST_FRAMES, listing->frames, &listing->count);
    call.review_stack = is_listed ? replace_mark : NULL;
    call.context = listing;
    tracing_report(&call);
    free(listing);
}

#endif
