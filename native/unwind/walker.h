// The stack walker: a cursor that yields a thread's frames, leaf first. It steps by DWARF CFI, and
// by frame pointer where there is none. It allocates nothing, takes no lock and reads only through
// the target's `Memory`, so it may run in a signal handler. A walker serves one walk at a time.
#pragma once

#include "unwind/cfi.h"
#include "unwind/frame.h"
#include "unwind/modules.h"

typedef struct {
    Memory memory;
    Modules *modules;
} Target;

typedef enum {
    WALK_GOING,
    WALK_REACHED_ROOT,
    WALK_TOO_DEEP, // for the caller to give, when it has no room for more
    WALK_UNKNOWN_CODE,
    WALK_NO_UNWIND_INFO,
    WALK_BAD_UNWIND_INFO,
    WALK_BAD_STACK,
    WALK_STATE_COUNT,
} WalkState;

typedef enum { RULE_FOUND, RULE_ABSENT, RULE_CORRUPT } RuleStatus;

typedef struct {
    Frame frame;
    uint8_t status;
    Rule rule;
} CachedRule;

// Zero is a fresh walker. Its cache ties it to one table of modules.
typedef struct {
    WalkState state;
    Registers registers; // of the frame that comes next
    bool is_interrupted; // its pc is the next instruction to run, not a return address
    bool is_chained;     // it was reached by frame pointer
    Modules *modules;
    uint32_t checked[8]; // modules that this walk has found still loaded
    size_t checked_count;
    Registers callee;
    CfiMachine machine;
    ModuleSearch search;
    View view;
    CachedRule cache[4096];
} Walker;

// Set `walker->registers` first.
void walker_start(Walker *walker, const Target *target);

// False when there are no more frames; `walker->state` then says why. The frame's CFA, by which a
// language runtime can place its own frames, is the stack pointer in `walker->registers`.
bool walker_next(Walker *walker, Frame *frame);
