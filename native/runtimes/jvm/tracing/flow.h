// Finds what kind of value each local variable holds at each instruction, as the verifier will see
// it. Added code may read only those slots, and may not guard a constructor's call of `super`.
//
// The variable table alone will not do: it is optional and unchecked. Declared frames are believed.
// Where there are none (in old classes, and in the JDK's own when they are retransformed) the paths
// into an instruction are merged until nothing changes.
#pragma once

#include "runtimes/jvm/tracing/instructions.h"

// All finished objects, and null, are a `KIND_OBJECT` without detail.
typedef struct {
    size_t depth;
    bool is_this_unbuilt;
    SlotType slots[]; // the locals, then the stack
} FlowState;

typedef struct {
    const Instruction *instruction;
    const FlowState *before;
    bool builds_this;
    const bool *is_assigned; // by slot: whether any instruction stores into it
} FlowStep;

// Visits the reachable instructions in order. False if the code is damaged or far too intricate.
bool flow_visit(const MethodCode *method, void (*visit)(void *context, const FlowStep *step),
                void *context);
