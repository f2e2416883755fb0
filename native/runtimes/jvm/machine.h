// What a walk must know about the code that HotSpot generates for a CPU. Nothing else in the JVM's
// runtime names a register or an instruction. All of this may run in a signal handler.
#pragma once

#include "runtimes/jvm/hotspot.h"
#include "unwind/cpu.h"

#ifdef __x86_64__
enum { MACHINE_IS_KNOWN = true };
#else
enum { MACHINE_IS_KNOWN = false };
#endif

// A frame, as its callee would return to it.
typedef struct {
    uintptr_t pc, sp, fp;
} Position;

// In words from a frame pointer.
enum {
    SLOT_RETURN_ADDRESS = 1,
    SLOT_CALLER_FP = 0,
    SLOT_CALLER_SP = -1, // this and the next are the interpreter's
    SLOT_METHOD = -3,
    SLOT_CALL_WRAPPER = -6, // the call stub's
};

static inline int machine_bytecode_slot(const Hotspot *vm) {
    return vm->is_jdk8 ? -7 : -8;
}

// Where the interpreter and the adapters keep things for a while. Zero for what is not known.
typedef struct {
    uintptr_t method, bytecode, caller_sp, return_address;
    uintptr_t leaving_sp, leaving_pc; // of the caller, as a method returns to it
} Transit;

Transit machine_transit(const Registers *registers);

typedef enum {
    SHAPE_BARE,     // only the return address is on the stack
    SHAPE_FP_SAVED, // and the caller's frame pointer
    SHAPE_RESERVED, // the whole frame, but the frame pointer is not in it yet
    SHAPE_BUILT,
} FrameShape;

// The code must be readable from `MACHINE_CODE_MARGIN` bytes before `pc` to as many after it.
enum { MACHINE_CODE_MARGIN = 128 };
FrameShape machine_compiled_shape(uintptr_t entry, uintptr_t pc);
bool machine_follows_call(uintptr_t pc);
// For a return address: where the call goes, if that is a constant, and how many bytes the caller
// has pushed just for it.
uintptr_t machine_call_target(uintptr_t pc);
size_t machine_pushed_for_call(uintptr_t pc);
// Whether an interpreted method that is about to return has given up its frame.
bool machine_has_left_frame(uintptr_t pc);
