#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/stack.h"

void stack_start(Stack *stack, const WalkedThread *thread) {
    stack->thread = *thread;
    stack->thread_handle = 0;
    // Hidden frames take no room, so a loop of them needs a limit of its own.
    stack->steps_left = 2 * (size_t)stack->capacity + 64;
    walker_start(&stack->walker, stack->target);
}

bool stack_add(Stack *stack, Frame frame) {
    if (stack->count == stack->capacity) {
        stack->walker.state = WALK_TOO_DEEP;
        return false;
    }
    stack->frames[stack->count++] = frame;
    return true;
}

static bool is_hidden(const Stack *stack, const Frame *frame) {
    return frame->origin == ORIGIN_NATIVE && frame->module != NO_MODULE &&
           stack->target->modules->entries[frame->module].start == stack->hidden_module;
}

bool stack_next_native(Stack *stack, Frame *frame) {
    while (walker_next(&stack->walker, frame)) {
        if (!stack->steps_left--) {
            stack->walker.state = WALK_TOO_DEEP;
            return false;
        }
        if (!is_hidden(stack, frame)) return true;
    }
    return false;
}

WalkState stack_add_native(Stack *stack) {
    while (stack->count < stack->capacity && stack->steps_left) {
        Frame *taken = stack->frames + stack->count;
        size_t room = stack->capacity - stack->count;
        if (room > stack->steps_left) room = stack->steps_left;
        size_t count = walker_take(&stack->walker, taken, room), kept = 0;
        if (!count) break;
        for (size_t index = 0; index < count; index++)
            if (!is_hidden(stack, &taken[index])) taken[kept++] = taken[index];
        stack->steps_left -= count;
        stack->count += (uint32_t)kept;
    }
    if (stack_next_native(stack, &(Frame){0})) stack->walker.state = WALK_TOO_DEEP;
    return stack->walker.state;
}

#endif
