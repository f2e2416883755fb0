// Starts a session when the library is loaded into a process whose environment asks for one.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "engines/engines.h"
#include "sampler/farewell.h"
#include "sampler/inheritance.h"
#include "sampler/program.h"
#include "sampler/session.h"

// A program that does without libc sets up its threads in its own way, and a handler would crash.
static bool program_uses_libc(void) {
    return program_judge(&(Program){AT_FDCWD, "/proc/self/exe", false}) != PROGRAM_STATIC;
}

// A process that `record` or another process has brought into its run.
static void join(const Options *options, const char *text) {
    inheritance_begin(text);
    Origin origin = {0};
    bool continues = inheritance_continues(&origin.counted_cpu_ns);
    origin.may_be_part = continues || options->follows_children;
    if (session_start(options, origin, &(Failure){0})) farewell_arrange(false);
}

static void refuse(const Failure *failure) {
    complain("%s is not recorded: %s%s", program_invocation_short_name,
             failure->code == EINVAL ? "in " OPTIONS_VARIABLE ", " : "", failure->message);
    // Or each of its children would say the same.
    inheritance_begin(NULL);
    inheritance_publish();
}

static void lead(const Options *options) {
    char text[OPTIONS_TEXT_SIZE];
    options_format(options, text);
    inheritance_begin(text);
    inheritance_publish();
    Failure failure;
    if (session_start(options, (Origin){.creates_run = true}, &failure))
        farewell_arrange(true);
    else if (failure.code == ENOTSUP) // it can have no writer, but its children may
        complain("%s", failure.message);
    else
        refuse(&failure);
}

static void obey(const char *text) {
    Options options;
    Failure failure;
    bool is_understood = options_parse(&options, text, true, &failure);
    if (is_understood && options.run)
        join(&options, text);
    else if (is_understood && engines_check(&options, &failure) &&
             options_settle(&options, &failure))
        lead(&options);
    else
        refuse(&failure);
}

__attribute__((constructor)) static void on_load(void) {
    int saved_errno = errno;
    const char *text = inheritance_request();
    if (text && program_uses_libc()) obey(text);
    errno = saved_errno;
}

#elif defined(_WIN32)

// Nothing calls it, but setuptools tells the linker to export it.
void *PyInit_libjfrsampler(void) {
    return NULL;
}

#endif
