// 32-bit ARM's own unwind tables, `.ARM.exidx` and `.ARM.extab`. Their rules hold at calls, but not
// in prologues and epilogues. May run in a signal handler.
#pragma once

#include "unwind/cfi.h"

// RULE_FULL, RULE_ABSENT or RULE_CORRUPT. The linker merges the entries of neighbours that unwind
// alike, so the table does not tell where a function starts.
RuleKind exidx_rule(View *view, Range table, uintptr_t pc, Rule *rule);
