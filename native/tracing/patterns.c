#include "sampler/platform.h"
#if HAS_SAMPLER

#include "tracing/patterns.h"

#include <string.h>

// Going back to the latest star alone is enough, so no pattern takes exponential time.
static bool matches_whole(const char *pattern, const char *end, const char *name) {
    const char *after_star = NULL, *retry = NULL;
    while (*name) {
        if (pattern < end && *pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (pattern < end && *pattern == *name) {
            pattern++, name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    while (pattern < end && *pattern == '*') pattern++;
    return pattern == end;
}

static bool matches_tail(const char *pattern, const char *end, const char *name) {
    for (; !matches_whole(pattern, end, name); name++)
        if (!(name = strchr(name, '.'))) return false;
    return true;
}

bool pattern_matches(const char *pattern, const char *name) {
    return matches_tail(pattern, strchr(pattern, 0), name);
}

// The dot before the method is the pattern's last, or is covered by a star after that.
bool pattern_may_match_in(const char *pattern, const char *class_name) {
    const char *dot = strrchr(pattern, '.');
    if (!dot || matches_tail(pattern, dot, class_name)) return true;
    const char *star = strchr(dot, '*');
    return star && matches_tail(pattern, star + 1, class_name);
}

#endif
