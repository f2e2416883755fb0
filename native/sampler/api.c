// The public C API.
#include "sampler/platform.h"
#if HAS_SAMPLER

#pragma GCC visibility push(default)
#include "include/jfrtool.h"
#pragma GCC visibility pop

#include <dlfcn.h>
#include <errno.h>

#include "engines/engines.h"
#include "sampler/farewell.h"
#include "sampler/inheritance.h"
#include "sampler/patch.h"
#include "sampler/session.h"

// Before glibc 2.34 it is in a library of its own, which a program that can unload us has loaded.
#pragma weak dlopen

// Threads and function pointers can lead into the sampler long after it has stopped.
static void stay_loaded(void) {
    if (dlopen) dlopen(sampler_image_path(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static void on_start(const Options *options) {
    char text[OPTIONS_TEXT_SIZE];
    options_format(options, text);
    inheritance_begin(options->follows_children ? text : NULL);
    farewell_arrange(false);
}

static bool start(const char *text, Failure *failure) {
    Options options;
    if (!options_parse(&options, text, false, failure) || !engines_check(&options, failure) ||
        !options_settle(&options, failure))
        return false;
    stay_loaded();
    Origin origin = {.creates_run = true, .counted_cpu_ns = UINT64_MAX, .on_start = on_start};
    return session_start(&options, origin, failure);
}

static bool dump(const char *path, Failure *failure) {
    return path && *path ? session_dump(path, failure)
                         : fail(failure, EINVAL, "a dump needs a path");
}

static bool stop(const char *unused, Failure *failure) {
    (void)unused;
    return session_finish(failure);
}

static int call(bool (*action)(const char *, Failure *), const char *text, jfrtool_error *error) {
    int saved_errno = errno;
    Failure failure = {0};
    bool is_done = action(text, &failure);
    if (error)
        snprintf(error->message, sizeof error->message, "%s", is_done ? "" : failure.message);
    errno = saved_errno;
    return is_done ? 0 : failure.code;
}

int jfrtool_start(const char *options, jfrtool_error *error) {
    return call(start, options, error);
}

int jfrtool_dump(const char *path, jfrtool_error *error) {
    return call(dump, path, error);
}

int jfrtool_stop(jfrtool_error *error) {
    return call(stop, NULL, error);
}

#endif
