#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/tracing/tracer.h"

#include <stdlib.h>

#include "runtimes/cpython/hooks/own_interpreter.h"
#include "runtimes/cpython/locals.h"
#include "runtimes/cpython/tracing/evaluator.h"
#include "runtimes/cpython/tracing/monitoring.h"
#include "runtimes/cpython/tracing/open_calls.h"
#include "runtimes/cpython/values.h"
#include "sampler/shortfalls.h"
#include "tracing/spans.h"

static struct {
    atomic_bool is_asked, is_prepared;
    _Atomic uint64_t run; // that it was last brought in line with
} tracer;

static void update(void) {
    uint64_t run = tracing_has_patterns() ? tracing_run() : 0;
    if (python.current_interpreter() != python.main_interpreter() ||
        atomic_exchange(&tracer.run, run) == run)
        return;
    bool has_monitoring = python.layout->minor >= 12;
    (has_monitoring ? monitoring_remove : evaluator_remove)();
    if (!run) return;
    if (!tracer.is_prepared) tracer.is_prepared = functions_prepare();
    if (tracer.is_prepared)
        (has_monitoring ? monitoring_install : evaluator_install)();
    else
        add_warning("Python calls are not traced: code objects have no room for another tool");
}

static int update_when_asked(void *unused) {
    (void)unused;
    tracer.is_asked = false;
    update();
    return 0;
}

void python_tracer_ask(void) {
    if (!tracing_has_patterns() || !interpreter_connect() ||
        atomic_exchange(&tracer.is_asked, true))
        return;
    if (python.add_pending_call(update_when_asked, NULL) == 0) return;
    tracer.is_asked = false;
    add_warning("Python calls are not traced: the interpreter has too many pending calls");
}

// A forked child or a subinterpreter makes a GIL too, but Python is initialized by then.
void python_tracer_on_new_gil(void) {
    const PythonFunctions *functions = own_interpreter_functions();
    if (!tracing_has_patterns() || !functions || functions->is_initialized() ||
        !interpreter_connect() || tracer.is_asked)
        return;
    void *interpreter = python.main_interpreter();
    if (!interpreter || !python.first_thread(interpreter)) return;
    if (atomic_exchange(&tracer.is_prepared, false)) open_calls_forget();
    tracer.run = 0;
    evaluator_forget();
    monitoring_forget();
    python_tracer_ask();
}

void jfrtool_python_update(const void *interpreter_code) {
    if (!tracer.run && !tracing_has_patterns()) return;
    if (own_interpreter_look_at(interpreter_code) && interpreter_connect()) update();
}

static void read_span(TracedCall *call, uintptr_t exception_class, uintptr_t values,
                      char exception[VARIABLE_NAME_SIZE], Variables *variables) {
    uintptr_t frame = tracing_wants_locals() ? calling_frame(current_frame()) : 0, name, value;
    interpreter_lock();
    Reader *reader = interpreter_reader(true);
    if (exception_class) name_type(reader, exception_class, exception);
    if (exception_class && is_builtin_type(reader, exception_class, "GeneratorExit"))
        call->outcome = OUTCOME_CLOSED;
    else if (exception_class)
        call->exception = exception;
    variables_clear(variables);
    for (size_t place = 0; dict_item(reader, values, place, &name, &value); place++)
        if (value) add_variable(reader, variables, true, name, value);
    size_t size = variables->size;
    if (frame) read_locals(reader, frame, variables);
    interpreter_unlock();
    variables_make_local(variables, size);
    call->variables = variables;
}

void jfrtool_python_span(const void *interpreter_code, const char *name, uint64_t start_ns,
                         uintptr_t exception_class, uintptr_t values) {
    TracedCall call;
    if (!span_finish(&call, name, start_ns)) return;
    call.outcome = exception_class ? OUTCOME_THREW : OUTCOME_RETURNED;
    call.frames_to_skip = 1;
    char exception[VARIABLE_NAME_SIZE];
    Variables *variables = malloc(sizeof *variables);
    if (variables && own_interpreter_look_at(interpreter_code) && interpreter_connect())
        read_span(&call, exception_class, values, exception, variables);
    tracing_report(&call);
    free(variables);
}

#endif
