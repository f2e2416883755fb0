// Starts a session when the library is loaded into a process whose environment asks for one.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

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

static bool lead(Options *options, Failure *failure) {
    if (!options_settle(options, failure)) return false;
    char text[OPTIONS_TEXT_SIZE];
    options_format(options, text);
    inheritance_begin(text);
    inheritance_publish();
    if (!session_start(options, (Origin){.creates_run = true}, failure)) return false;
    farewell_arrange(true);
    return true;
}

static bool obey(const char *text, Failure *failure) {
    Options options;
    if (!options_parse(&options, text, true, failure)) return false;
    if (!options.run) return lead(&options, failure);
    join(&options, text);
    return true;
}

static void report(const Failure *failure) {
    if (failure->code == ENOTSUP) { // its children can still be recorded
        complain("%s", failure->message);
        return;
    }
    complain("%s is not recorded: %s%s", program_invocation_short_name,
             failure->code == EINVAL ? "in " OPTIONS_VARIABLE ", " : "", failure->message);
    // Or each of its children would say the same.
    inheritance_begin(NULL);
    inheritance_publish();
}

__attribute__((constructor)) static void on_load(void) {
    int saved_errno = errno;
    const char *text = inheritance_request();
    Failure failure;
    if (text && program_uses_libc() && !obey(text, &failure)) report(&failure);
    errno = saved_errno;
}

#elif defined(_WIN32)

// Nothing calls it, but setuptools tells the linker to export it.
void *PyInit_libjfrsampler(void) {
    return NULL;
}

#endif
