// Starts the tracing of Python calls in the main interpreter. Once the recording has ended, the
// hooks take themselves out. Not for signal handlers.
#pragma once

#include <stdint.h>

// Neither needs the GIL: they leave the work to the main thread, when it next runs Python code.
void python_tracer_on_new_gil(void);
void python_tracer_ask(void);

// What the `jfrtool` package calls, with the GIL. They are exported, but are no part of the C API.
#pragma GCC visibility push(default)
// Starts or ends tracing at once, after a recording has. `interpreter_code` is any function of it.
void jfrtool_python_update(const void *interpreter_code);
// From a span's `__exit__`. The class is null if nothing was raised, and `values` is a dict.
void jfrtool_python_span(const void *interpreter_code, const char *name, uint64_t start_ns,
                         uintptr_t exception_class, uintptr_t values);
#pragma GCC visibility pop
