// The stack walker: a cursor that yields a thread's frames, leaf first. It steps by DWARF CFI, and
// by frame pointer where there is none. It allocates nothing, takes no lock and reads only through
// the target's `Memory`, so it may run in a signal handler. A walker serves one walk at a time.
#pragma once

#include "unwind/frame.h"
#include "unwind/rules.h"

typedef struct {
    Memory memory;
    Modules *modules;
} Target;

typedef enum {
    WALK_GOING,
    WALK_REACHED_ROOT,
    WALK_TOO_DEEP, // for the caller to give, when it has no room for more
    WALK_INTERPRETER_BUSY,
    WALK_DEOPTIMIZING,
    WALK_BAD_JAVA_FRAME,
    WALK_UNKNOWN_CODE,
    WALK_NO_UNWIND_INFO,
    WALK_BAD_UNWIND_INFO,
    WALK_BAD_STACK,
    WALK_STATE_COUNT,
} WalkState;

// Zero is a fresh walker. Its cache ties it to one table of modules. What every walk touches comes
// first, since a sample finds the CPU's caches cold.
typedef struct {
    WalkState state;
    bool is_interrupted; // the next frame's pc is an instruction to run, not a return address
    bool is_chained;     // it was reached by frame pointer
    bool is_guessed;     // it was reached without a rule
    Modules *modules;
    uint16_t checked[8]; // modules that this walk has found still loaded
    unsigned checked_count, depth;
    struct {
        uintptr_t sp, pc;
    } landmark;          // an earlier frame, by which a loop is noticed
    Registers registers; // of the frame that comes next
    View view;
    Registers callee;
    ModuleSearch search;
    RuleCache rules;
} Walker;

// Set `walker->registers` first.
void walker_start(Walker *walker, const Target *target);

// False when there are no more frames; `walker->state` then says why. The frame's CFA, by which a
// language runtime can place its own frames, is the stack pointer in `walker->registers`.
bool walker_next(Walker *walker, Frame *frame);

// As that, for up to `room` frames at once, which is quicker. Returns how many there were.
size_t walker_take(Walker *walker, Frame *frames, size_t room);
