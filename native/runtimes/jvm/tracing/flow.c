#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/flow.h"

#include "runtimes/jvm/tracing/stack_map.h"

// In bytes of states kept, and in slots and handlers looked at.
enum { MOST_MEMORY = 32 << 20, MOST_WORK = 50000000 };

typedef struct {
    FlowState *state;
    bool is_instruction, is_target, is_declared;
} Place;

typedef struct {
    const MethodCode *method;
    Place *places;
    bool *is_assigned;
    FlowState *now;
    size_t state_size, memory, work;
    bool has_changed, has_failed;
} Flow;

static bool require(Flow *flow, bool condition) {
    if (!condition) flow->has_failed = true;
    return !flow->has_failed;
}

static bool is_same(SlotType one, SlotType other) {
    return one.kind == other.kind && one.detail == other.detail;
}

static bool is_store(const Instruction *instruction) {
    return instruction->opcode >= OP_ISTORE && instruction->opcode <= OP_ASTORE;
}

static Place *place_at(Flow *flow, size_t offset) {
    bool is_inside = offset < flow->method->instructions.size;
    return require(flow, is_inside && flow->places[offset].is_instruction) ? &flow->places[offset]
                                                                           : NULL;
}

static void mark_target(Flow *flow, size_t offset) {
    Place *place = place_at(flow, offset);
    if (place) place->is_target = true;
}

static void survey(Flow *flow) {
    Slice code = flow->method->instructions;
    Instruction each = {0};
    while (instruction_next(&each, code)) flow->places[each.offset].is_instruction = true;
    if (!require(flow, each.offset == code.size)) return;
    for (each = (Instruction){0}; instruction_next(&each, code);) {
        for (size_t jump = 0; jump < each.jump_count; jump++)
            mark_target(flow, instruction_target(&each, jump));
        if (!is_store(&each)) continue;
        size_t end = each.operand + instruction_effect(&each, NULL).pops;
        if (require(flow, end <= flow->method->max_locals))
            flow->is_assigned[each.operand] = flow->is_assigned[end - 1] = true;
    }
    for (Slice rest = flow->method->handlers; rest.size;)
        mark_target(flow, take_handler(&rest).target);
    mark_target(flow, 0);
}

// The present locals arrive at `offset` with this stack.
static void arrive(Flow *flow, size_t offset, const SlotType *stack, size_t depth) {
    Place *place = place_at(flow, offset);
    size_t locals = flow->method->max_locals;
    if (!place || place->is_declared) return;
    if (!require(flow, (flow->work += locals + depth) < MOST_WORK)) return;
    FlowState *state = place->state;
    bool is_first = !state;
    if (is_first) {
        if ((flow->memory += flow->state_size) < MOST_MEMORY) state = calloc(1, flow->state_size);
        place->state = state;
        if (state) state->depth = depth, state->is_this_unbuilt = flow->now->is_this_unbuilt;
        flow->has_changed = true;
    }
    if (!state || state->depth != depth || state->is_this_unbuilt != flow->now->is_this_unbuilt) {
        flow->has_failed = true;
        return;
    }
    for (size_t index = 0; index < locals + depth; index++) {
        SlotType *slot = &state->slots[index];
        SlotType other = index < locals ? flow->now->slots[index] : stack[index - locals];
        if (!is_first && (slot->kind == KIND_UNUSABLE || is_same(*slot, other))) continue;
        *slot = is_first ? other : (SlotType){KIND_UNUSABLE, 0};
        flow->has_changed = true;
    }
}

static SlotType *stack_of(const Flow *flow) {
    return flow->now->slots + flow->method->max_locals;
}

static size_t spread(Flow *flow, const TypeList *list, SlotType *slots) {
    size_t count = 0;
    for (size_t index = 0; index < list->count; index++) {
        SlotType type = list->entries[index];
        if (!require(flow, count + kind_width(type.kind) <= list->capacity)) break;
        if (type.kind == KIND_UNBUILT_THIS) flow->now->is_this_unbuilt = true;
        bool is_object = type.kind == KIND_OBJECT || type.kind == KIND_NULL;
        slots[count] = is_object ? (SlotType){KIND_OBJECT, 0} : type;
        count += kind_width(type.kind);
    }
    return count;
}

static void read_frames(Flow *flow) {
    StackMap map;
    stack_map_open(&map, flow->method);
    do {
        memset(flow->now, 0, flow->state_size);
        spread(flow, &map.locals, flow->now->slots);
        size_t depth = spread(flow, &map.stack, stack_of(flow));
        Place *place = place_at(flow, map.offset);
        if (!place) break;
        free(place->state);
        *place = (Place){.is_instruction = true, .is_target = true};
        arrive(flow, map.offset, stack_of(flow), depth);
        place->is_declared = map.frames_read > 0;
    } while (stack_map_next(&map));
    require(flow, stack_map_close(&map));
}

// `dup` to `dup2_x2` copy one or two slots to below none, one or two more.
static void shuffle(Flow *flow, unsigned opcode) {
    size_t rank = opcode == OP_SWAP ? 1 : opcode - OP_DUP;
    size_t copied = 1 + rank / 3, moved = copied + rank % 3, depth = flow->now->depth;
    size_t new_depth = opcode == OP_SWAP ? depth : depth + copied;
    if (!require(flow, moved <= depth && new_depth <= flow->method->max_stack)) return;
    SlotType *first = stack_of(flow) + depth - moved;
    memmove(first + copied, first, moved * sizeof *first);
    memcpy(first, first + moved, copied * sizeof *first);
    flow->now->depth = new_depth;
}

// What a constructor is called on, or else something unusable.
static SlotType built_by(const Flow *flow, const Instruction *instruction) {
    const Constants *constants = &flow->method->owner->constants;
    if (instruction->opcode == OP_INVOKESPECIAL &&
        slice_is(constants_member(constants, instruction->operand).name, "<init>")) {
        size_t pops = instruction_effect(instruction, constants).pops;
        if (pops <= flow->now->depth) return stack_of(flow)[flow->now->depth - pops];
    }
    return (SlotType){KIND_UNUSABLE, 0};
}

static void build(Flow *flow, SlotType unbuilt) {
    FlowState *now = flow->now;
    if (unbuilt.kind == KIND_UNBUILT_THIS) now->is_this_unbuilt = false;
    for (SlotType *each = now->slots; each < stack_of(flow) + now->depth; each++)
        if (is_same(*each, unbuilt)) *each = (SlotType){KIND_OBJECT, 0};
}

static void execute(Flow *flow, const Instruction *instruction) {
    const MethodCode *method = flow->method;
    FlowState *now = flow->now;
    unsigned opcode = instruction->opcode;
    size_t slot = instruction->operand;
    if (opcode >= OP_DUP && opcode <= OP_SWAP) {
        shuffle(flow, opcode);
        return;
    }
    SlotType unbuilt = built_by(flow, instruction);
    if (unbuilt.kind != KIND_UNUSABLE) build(flow, unbuilt);
    Effect effect = instruction_effect(instruction, &method->owner->constants);
    if (!require(flow, effect.pops <= now->depth &&
                           now->depth - effect.pops + effect.pushes <= method->max_stack))
        return;
    SlotType *top = stack_of(flow) + now->depth - effect.pops, pushed = {effect.pushed, 0};
    now->depth += effect.pushes - effect.pops;
    if (is_store(instruction)) {
        if (slot && kind_width(now->slots[slot - 1].kind) == 2)
            now->slots[slot - 1] = (SlotType){KIND_UNUSABLE, 0};
        memcpy(now->slots + slot, top, effect.pops * sizeof *top);
    }
    if (opcode == OP_NEW) pushed = (SlotType){KIND_UNBUILT, (uint16_t)instruction->offset};
    if (opcode == OP_ALOAD && require(flow, slot < method->max_locals)) pushed = now->slots[slot];
    for (size_t index = 0; index < effect.pushes; index++)
        top[index] = index ? (SlotType){KIND_UNUSABLE, 0} : pushed;
}

static void step(Flow *flow, const Instruction *instruction) {
    const MethodCode *method = flow->method;
    if (!require(flow, (flow->work += method->handlers.size / 8 + 1) < MOST_WORK)) return;
    for (Slice rest = method->handlers; rest.size;) {
        Handler handler = take_handler(&rest);
        if (handler.start <= instruction->offset && instruction->offset < handler.end)
            arrive(flow, handler.target, &(SlotType){KIND_OBJECT, 0}, 1);
    }
    execute(flow, instruction);
    for (size_t jump = 0; jump < instruction->jump_count; jump++)
        arrive(flow, instruction_target(instruction, jump), stack_of(flow), flow->now->depth);
    if (flow->has_failed || (instruction->opcode != OP_JSR && instruction->opcode != OP_JSR_W))
        return;
    // The subroutine returns without its address, and may have changed any variable.
    flow->now->depth--;
    for (size_t slot = 0; slot < method->max_locals; slot++)
        if (flow->is_assigned[slot] ||
            flow->is_assigned[slot + kind_width(flow->now->slots[slot].kind) - 1])
            flow->now->slots[slot] = (SlotType){KIND_UNUSABLE, 0};
}

static void sweep(Flow *flow, void (*visit)(void *, const FlowStep *), void *context) {
    bool is_reached = false;
    for (Instruction each = {0};
         !flow->has_failed && instruction_next(&each, flow->method->instructions);) {
        const Place *place = &flow->places[each.offset];
        if (place->is_target && is_reached) {
            arrive(flow, each.offset, stack_of(flow), flow->now->depth);
            if (!require(flow, place->state && place->state->depth == flow->now->depth)) return;
        }
        if (place->state) memcpy(flow->now, place->state, flow->state_size);
        if (!is_reached && !place->state) continue;
        bool builds_this = built_by(flow, &each).kind == KIND_UNBUILT_THIS;
        if (visit) visit(context, &(FlowStep){&each, flow->now, builds_this, flow->is_assigned});
        step(flow, &each);
        is_reached = instruction_goes_on(&each);
    }
    require(flow, !is_reached);
}

bool flow_visit(const MethodCode *method, void (*visit)(void *context, const FlowStep *step),
                void *context) {
    size_t size = method->instructions.size;
    size_t slots = method->max_locals + method->max_stack + 1; // a swap needs one more
    Flow flow = {.method = method, .state_size = sizeof(FlowState) + slots * sizeof(SlotType)};
    flow.places = calloc(size + 1, sizeof(Place));
    flow.is_assigned = calloc(method->max_locals + 1, sizeof(bool));
    flow.now = calloc(1, flow.state_size);
    flow.has_failed = !flow.places || !flow.is_assigned || !flow.now;
    if (!flow.has_failed) survey(&flow);
    if (!flow.has_failed) read_frames(&flow);
    while (!flow.has_failed && flow.has_changed) {
        flow.has_changed = false;
        sweep(&flow, NULL, NULL);
    }
    if (!flow.has_failed) sweep(&flow, visit, context);
    for (size_t offset = 0; flow.places && offset < size; offset++) free(flow.places[offset].state);
    free(flow.places);
    free(flow.is_assigned);
    free(flow.now);
    return !flow.has_failed;
}

#endif
