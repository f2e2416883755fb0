#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/tracing/functions.h"

#include <errno.h>
#include <stdlib.h>

#include "runtimes/cpython/locals.h"
#include "runtimes/cpython/qualified_names.h"
#include "runtimes/cpython/values.h"
#include "sampler/kernel.h"
#include "writer/types.h"

enum { NAME_SIZE = TEXT_SIZE / 4 }; // as for frames

static ssize_t slot;

bool functions_prepare(void) {
    return (slot = python.claim_code_slot(free)) >= 0;
}

// As the sampler names its frames.
static Function *create_function(uintptr_t frame, uintptr_t code) {
    const Layout *layout = python.layout;
    Reader *reader = interpreter_reader(layout->minor > 10);
    char module[NAME_SIZE], name[NAME_SIZE];
    uintptr_t text = dict_find(reader, own_word(frame + layout->frame_globals), "__name__");
    if (type_of(reader, text) != reader->build->string_type ||
        !read_string(reader, text, module, sizeof module))
        copy_text(module, "<unnamed>");
    read_string(reader, own_word(code + layout->code_name), name, sizeof name);
    if (layout->minor == 10) qualify_name(reader, frame, name, sizeof name);

    size_t size = strlen(module) + strlen(name) + 2;
    Function *function = calloc(1, sizeof *function + size);
    if (!function) return NULL;
    function->module_length = strlen(module);
    snprintf(function->name, size, "%s.%s", module, name);
    if (python.set_code_slot((Object *)code, slot, function) == 0) return function;
    free(function);
    python.clear_error();
    return NULL;
}

static Function *stored_function(Object *code) {
    void *function = NULL;
    python.get_code_slot(code, slot, &function);
    return function;
}

static Function *look_up(Object *code) {
    if (!python.layout->is_free_threaded) return stored_function(code);
    interpreter_lock();
    Function *function = stored_function(code);
    interpreter_unlock();
    return function;
}

static const Function *if_traced(const Function *function) {
    bool is_current = function && function->run == tracing_run();
    return is_current && function->threshold_ns != NOT_TRACED ? function : NULL;
}

const Function *known_function(Object *code) {
    return if_traced(look_up(code));
}

// Not inlined: each level of a recursion would pay for its stack.
__attribute__((noinline)) static const Function *match(uintptr_t frame, uintptr_t code) {
    int saved_errno = errno;
    interpreter_lock();
    Function *function = stored_function((Object *)code);
    if (!function && !python.error_type()) function = create_function(frame, code);
    uint64_t run = tracing_run();
    if (function && run && function->run != run) {
        function->threshold_ns = tracing_match(function->name);
        function->is_watched = false;
        function->run = run;
    }
    interpreter_unlock();
    errno = saved_errno;
    return function;
}

const Function *function_of(uintptr_t frame) {
    uintptr_t code = untagged(own_word(frame + python.layout->frame_code));
    const Function *function = look_up((Object *)code);
    return if_traced(function && function->run == tracing_run() ? function : match(frame, code));
}

void timing_resume(Timing *timing) {
    if (timing->yield_ns) timing->suspended_ns += now_ns() - timing->yield_ns;
    timing->yield_ns = 0;
}

__attribute__((noinline)) static void report(const Function *function, const Timing *timing,
                                             const Ending *ending) {
    int saved_errno = errno;
    char module[NAME_SIZE], exception[VARIABLE_NAME_SIZE];
    memcpy(module, function->name, function->module_length);
    module[function->module_length] = 0;
    TracedCall call = {.class_name = module,
                       .name = function->name + function->module_length + 1,
                       .descriptor = PYTHON_DESCRIPTOR,
                       .start_ns = timing->start_ns,
                       .end_ns = ending->end_ns,
                       .suspended_ns = timing->suspended_ns,
                       .outcome = ending->is_abandoned ? OUTCOME_CLOSED : OUTCOME_RETURNED,
                       .frames_to_skip = ending->is_on_stack};
    // A thread's stack may be small.
    Variables *variables =
        ending->frame && tracing_wants_locals() ? malloc(sizeof *variables) : NULL;
    interpreter_lock();
    Reader *reader = interpreter_reader(true);
    if (ending->exception_type) {
        name_type(reader, ending->exception_type, exception);
        bool is_closed = is_builtin_type(reader, ending->exception_type, "GeneratorExit");
        call.outcome = is_closed ? OUTCOME_CLOSED : OUTCOME_THREW;
        call.exception = is_closed ? NULL : exception;
    }
    if (variables) {
        variables_clear(variables);
        read_locals(reader, ending->frame, variables);
        call.variables = variables;
    }
    interpreter_unlock();
    tracing_report(&call);
    free(variables);
    errno = saved_errno;
}

void function_report(const Function *function, const Timing *timing, const Ending *ending) {
    if (ending->end_ns - timing->start_ns >= function->threshold_ns)
        report(function, timing, ending);
}

#endif
