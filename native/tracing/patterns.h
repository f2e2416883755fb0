// The patterns of `--trace`. `*` stands for any text. A pattern matches a whole dotted name, or all
// of it that follows a dot. May run in a signal handler.
#pragma once

#include <stdbool.h>

bool pattern_matches(const char *pattern, const char *name);
// Whether it could match some `CLASS.method`, where the method's name has no dot.
bool pattern_may_match_in(const char *pattern, const char *class_name);
