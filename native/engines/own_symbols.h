// Finds functions and variables of this process by name. Not for signal handlers.
#pragma once

#include "engines/perf_names.h"

// Looks in the program's own symbol table, and then among what the loaded libraries export.
FindSymbol find_own_symbol;
