#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/tracing/evaluator.h"

#include <errno.h>
#include <pthread.h>

#include "runtimes/cpython/tracing/open_calls.h"
#include "sampler/kernel.h"
#include "sampler/shortfalls.h"

enum { CODE_UNIT = 2, RETURN_VALUE = 83, OWNED_BY_GENERATOR = 1 };
enum { CAN_SUSPEND = 0x20 | 0x80 | 0x200 }; // a generator, a coroutine or both

static Evaluator inner;
static bool is_installed; // also while another has been put over it

static Object *evaluate(void *thread, void *frame, int is_throwing);

void evaluator_install(void) {
    if (is_installed) return;
    Evaluator present = python.get_evaluator(python.main_interpreter());
    if (present != evaluate) inner = present;
    python.set_evaluator(python.main_interpreter(), evaluate);
    is_installed = true;
}

void evaluator_remove(void) {
    if (!is_installed || python.get_evaluator(python.main_interpreter()) != evaluate) return;
    python.set_evaluator(python.main_interpreter(), inner);
    is_installed = false;
}

void evaluator_forget(void) {
    is_installed = false;
}

static uintptr_t code_of(uintptr_t frame) {
    return own_word(frame + python.layout->frame_code);
}

static int32_t own_int(uintptr_t address) {
    return int_in((const uint8_t *)address, 0);
}

static const uint8_t *bytecode_of(uintptr_t frame) {
    const Layout *layout = python.layout;
    uintptr_t bytecode = code_of(frame) + layout->code_bytecode;
    return (const uint8_t *)(layout->minor == 10 ? own_word(bytecode) + layout->bytes_data
                                                 : bytecode);
}

static intptr_t last_instruction(uintptr_t frame) {
    uintptr_t place = frame + python.layout->frame_instruction;
    if (python.layout->minor == 10) return own_int(place);
    return (intptr_t)(own_word(place) - (uintptr_t)bytecode_of(frame)) / CODE_UNIT;
}

static bool has_started(uintptr_t frame) {
    uint32_t first = python.layout->code_first_traceable;
    return last_instruction(frame) >= (first ? own_int(code_of(frame) + first) : 0);
}

static void report(const Function *function, const Timing *timing, uintptr_t frame,
                   const Object *result) {
    uintptr_t exception_type = result ? 0 : (uintptr_t)python.error_type();
    function_report(
        function, timing,
        &(Ending){.end_ns = now_ns(), .exception_type = exception_type, .frame = frame});
}

// These versions run even a generator that is dropped, so each call is seen to end.
static Object *take_turn(const Function *function, void *thread, uintptr_t frame, int is_throwing) {
    uint32_t owner = python.layout->frame_owner;
    bool is_being_made = owner && *(const uint8_t *)(frame + owner) != OWNED_BY_GENERATOR;
    OpenCall *call = is_being_made ? NULL : open_calls_find(frame);
    if (!is_being_made && !has_started(frame)) {
        open_calls_remove(call);
        call = is_throwing ? NULL : open_calls_add(frame);
        if (call) call->timing.start_ns = now_ns();
    }
    if (call) timing_resume(&call->timing);
    Object *result = inner(thread, (void *)frame, is_throwing);
    if (!call) return result;
    intptr_t last = last_instruction(frame);
    if (result && (last < 0 || bytecode_of(frame)[last * CODE_UNIT] != RETURN_VALUE)) {
        call->timing.yield_ns = now_ns();
        return result;
    }
    if (call->run == tracing_run()) report(function, &call->timing, frame, result);
    open_calls_remove(call);
    return result;
}

// Early releases of 3.11 come to call a `__getitem__` past any evaluator, unless the function's
// version, which may be any number that no other has, is too large for their cache.
static void keep_in_sight(uintptr_t frame) {
    static uint32_t next_version = INT32_MAX;
    const Layout *layout = python.layout;
    uint32_t *version =
        (uint32_t *)(own_word(frame + layout->frame_function) + layout->function_version);
    if (*version <= UINT16_MAX && next_version > INT32_MAX / 2) *version = next_version--;
}

static Object *trace(const Function *function, void *thread, uintptr_t frame, int is_throwing) {
    if (own_int(code_of(frame) + python.layout->code_flags) & CAN_SUSPEND)
        return take_turn(function, thread, frame, is_throwing);
    if (python.layout->function_version) keep_in_sight(frame);
    uint64_t run = tracing_run();
    Timing timing = {.start_ns = now_ns()};
    Object *result = inner(thread, (void *)frame, is_throwing);
    if (run == tracing_run()) report(function, &timing, frame, result);
    return result;
}

// All but the first quarter of the stack, which grows down.
__attribute__((noinline)) static Range find_deep_part(void) {
    int saved_errno = errno;
    pthread_attr_t attributes;
    void *start = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
    }
    errno = saved_errno;
    return (Range){(uintptr_t)start, (uintptr_t)start + size / 4 * 3 + 1};
}

// With an evaluator, each call in 3.11 takes room on the C stack, where it would have taken none.
static bool is_too_deep(void) {
    static THREAD_LOCAL Range deep_part;
    if (python.layout->minor != 11) return false;
    if (!deep_part.end) deep_part = find_deep_part();
    return range_has(deep_part, (uintptr_t)__builtin_frame_address(0));
}

static Object *evaluate_untraced(void *thread, void *frame, int is_throwing) {
    static bool has_warned;
    if (!has_warned)
        add_warning("calls are not traced while a recursion in Python 3.11 is very deep");
    has_warned = true;
    evaluator_remove();
    Object *result = inner(thread, frame, is_throwing);
    if (tracing_has_patterns()) evaluator_install();
    return result;
}

static Object *evaluate(void *thread, void *frame, int is_throwing) {
    const Function *function = NULL;
    if (!tracing_has_patterns())
        evaluator_remove();
    else if (is_too_deep())
        return evaluate_untraced(thread, frame, is_throwing);
    else
        function = function_of((uintptr_t)frame);
    return function ? trace(function, thread, (uintptr_t)frame, is_throwing)
                    : inner(thread, frame, is_throwing);
}

#endif
