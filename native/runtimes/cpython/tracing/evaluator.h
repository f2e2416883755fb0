// Tracing in 3.10 and 3.11, by a frame evaluator (PEP 523). The profile hook would belong to one
// thread, be lost when the program sets its own, and not be shown the exception.
#pragma once

#include <stdbool.h>

void evaluator_install(void);
void evaluator_remove(void);
// For a new interpreter. Needs no GIL.
void evaluator_forget(void);
