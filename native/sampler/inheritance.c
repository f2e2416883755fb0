#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/inheritance.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "sampler/kernel.h"
#include "sampler/options.h"
#include "sampler/patch.h"

#define PRELOAD "LD_PRELOAD="
#define OPTIONS OPTIONS_VARIABLE "="
#define CLOCK "JFRTOOL_EXEC=" // pid:CPU time
#define ASAN "ASAN_OPTIONS="
// AddressSanitizer refuses to run unless its library is the first one loaded, or told this.
#define ASAN_SETTING "verify_asan_link_order=0"

enum { ADDED_VARIABLES = 4, ADDED_TEXT = 160 };

static struct {
    const char *library; // null unless the next program is to get the sampler
    char options[sizeof OPTIONS + OPTIONS_TEXT_SIZE];
} inherited;

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// The last one counts, as it does for the loader.
static char *value_of(char *const *environment, const char *prefix) {
    char *value = NULL;
    for (; environment && *environment; environment++)
        if (starts_with(*environment, prefix)) value = *environment + strlen(prefix);
    return value;
}

static char *append(char *out, const char *text) {
    return text ? stpcpy(out, text) : out;
}

static bool is_preloaded(void) {
    const char *list = value_of(environ, PRELOAD), *path = sampler_image_path();
    const char *slash = strrchr(path, '/');
    for (size_t length; list && *(list += strspn(list, ": ")); list += length) {
        length = strcspn(list, ": ");
        // The loader searches for a name that has no slash.
        const char *name = slash && !memchr(list, '/', length) ? slash + 1 : path;
        if (length == strlen(name) && starts_with(list, name)) return true;
    }
    return false;
}

const char *inheritance_request(void) {
    const char *options = value_of(environ, OPTIONS);
    if (getauxval(AT_SECURE) || (options && !*options) || !is_preloaded()) return NULL;
    return options ? options : "";
}

void inheritance_begin(const char *options) {
    inherited.library = NULL;
    if (!options || sizeof OPTIONS + strlen(options) > sizeof inherited.options) return;
    append(append(inherited.options, OPTIONS), options);
    inherited.library = sampler_image_path();
}

static size_t count_variables(char *const *environment) {
    size_t count = 0;
    while (environment && environment[count]) count++;
    return count;
}

// Not by putenv: a shell has one of its own, which is not ready before `main`.
static void put_options(char *variable) {
    size_t count = count_variables(environ);
    bool is_replaced = false;
    for (size_t index = 0; index < count; index++) {
        if (!starts_with(environ[index], OPTIONS)) continue;
        environ[index] = variable;
        is_replaced = true;
    }
    char **longer = is_replaced ? NULL : calloc(count + 2, sizeof *longer);
    if (!longer) return;
    if (count) memcpy(longer, environ, count * sizeof *longer);
    longer[count] = variable;
    environ = longer;
}

void inheritance_publish(void) {
    // A copy, since `inheritance_cancel` and programs that set their title write to it.
    static char variable[sizeof inherited.options];
    append(variable, inherited.library ? inherited.options : OPTIONS);
    put_options(variable);
}

void inheritance_cancel(void) {
    char *options = value_of(environ, OPTIONS);
    if (options && inheritance_applies(environ)) *options = 0;
    inherited.library = NULL;
}

bool inheritance_continues(uint64_t *cpu_ns) {
    char *rest = value_of(environ, CLOCK);
    bool is_ours = rest && strtol(rest, &rest, 10) == getpid() && *rest == ':';
    *cpu_ns = is_ours ? strtoull(rest + 1, NULL, 10) : 0;
    return is_ours;
}

bool inheritance_applies(char *const *environment) {
    const char *options = value_of(environment, OPTIONS);
    return inherited.library && (!options || !strcmp(options, inherited.options + strlen(OPTIONS)));
}

bool inheritance_is_intact(char *const *environment) {
    const char *preload = value_of(environment, PRELOAD);
    return value_of(environment, OPTIONS) && preload && strstr(preload, inherited.library);
}

bool inheritance_library_is_readable(void) {
    // LD_PRELOAD has no quoting.
    return !strpbrk(inherited.library, ": ") && access(inherited.library, R_OK) == 0;
}

size_t inheritance_space(char *const *environment) {
    const char *preload = value_of(environment, PRELOAD), *asan = value_of(environment, ASAN);
    size_t text_size = ADDED_TEXT + strlen(inherited.library) + (preload ? strlen(preload) : 0) +
                       (asan ? strlen(asan) : 0);
    return count_variables(environment) + ADDED_VARIABLES + 2 + text_size / sizeof(char *);
}

static char *append_number(char *out, uint64_t number) {
    char digits[21] = "", *first = digits + sizeof digits - 1;
    do *--first = (char)('0' + number % 10);
    while (number /= 10);
    return append(out, first);
}

// The program's own libraries, each followed by a colon.
static char *append_other_preloads(char *out, const char *list) {
    for (size_t length; list && *(list += strspn(list, ": ")); list += length) {
        length = strcspn(list, ": ");
        if (length == strlen(inherited.library) && starts_with(list, inherited.library)) continue;
        out = append(mempcpy(out, list, length), ":");
    }
    return out;
}

char **inheritance_build(char *const *environment, Inheritance what, char **space) {
    size_t count = count_variables(environment);
    char **next = space, *text = (char *)(space + count + ADDED_VARIABLES + 1);
    const char *asan = value_of(environment, ASAN);
    bool adds_asan = what != INHERIT_NOTHING && !(asan && strstr(asan, ASAN_SETTING));
    for (size_t index = 0; index < count; index++) {
        char *variable = environment[index];
        if (!starts_with(variable, PRELOAD) && !starts_with(variable, OPTIONS) &&
            !starts_with(variable, CLOCK) && !(adds_asan && starts_with(variable, ASAN)))
            *next++ = variable;
    }

    char *list = append(text, PRELOAD);
    char *end = append_other_preloads(list, value_of(environment, PRELOAD));
    if (what != INHERIT_NOTHING) {
        *next++ = text;
        text = append(end, inherited.library) + 1;
        *next++ = inherited.options;
    } else if (end > list) {
        *next++ = text;
        end[-1] = 0;
    }
    if (adds_asan) {
        *next++ = text;
        text = append(append(text, asan ? ASAN ASAN_SETTING ":" : ASAN ASAN_SETTING), asan) + 1;
    }
    if (what == INHERIT_SAMPLER_AND_CLOCK) {
        *next++ = text;
        text = append(append_number(append(text, CLOCK), (uint64_t)getpid()), ":");
        append_number(text, clock_ns(CLOCK_PROCESS_CPUTIME_ID));
    }
    *next = NULL;
    return space;
}

#endif
