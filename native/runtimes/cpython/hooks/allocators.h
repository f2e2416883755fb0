// Reports what Python's own allocators hand out to the `alloc` engine. Not for signal handlers.
#pragma once

// Each can be repeated. Neither needs the GIL.
void python_allocators_wrap(void);
void python_allocators_unwrap(void);
