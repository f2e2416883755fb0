// What the sampler does as the process exits, and what it says on the program's stderr where there
// is no other way to tell the user. Not for signal handlers.
#pragma once

#include <stdbool.h>

// Has `exit` write out the last samples, and perhaps say why the recording had ended early.
void farewell_arrange(bool reports_failure);

__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);
