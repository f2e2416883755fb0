// An alternate signal stack for each thread that has none of its own, so that a crash can be
// recorded even if it is a stack overflow. A thread keeps it until it ends, since the program's own
// handlers may come to run on it. All but `spare_stack_provide` may run in a signal handler.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

void spare_stack_provide(void);

// In place of `change`, which is sigaltstack: the program neither sees it nor removes it.
int spare_stack_hide_from(int (*change)(const stack_t *, stack_t *), const stack_t *stack,
                          stack_t *previous);

// False if the caller runs on an alternate stack with less than `size` left, perhaps after the
// frame of one more signal.
bool stack_has_room(size_t size, bool is_after_signal);
