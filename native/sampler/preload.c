// Starts a session when the library is loaded into a process whose environment asks for one.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "sampler/inheritance.h"
#include "sampler/program.h"
#include "sampler/session.h"

// Unlike atexit, it can register a function that belongs to no library. Registered this early,
// that runs after the destructors of all of them.
int __cxa_atexit(void (*function)(void *), void *argument, void *library);

static void on_process_exit(void *unused) {
    (void)unused;
    session_prepare_end();
}

// A program that does without libc sets up its threads in its own way, and a handler would crash.
static bool program_uses_libc(void) {
    return program_judge(&(Program){AT_FDCWD, "/proc/self/exe", false}) != PROGRAM_STATIC;
}

__attribute__((constructor)) static void on_load(void) {
    int saved_errno = errno;
    Options options;
    if (inheritance_begin() && options_parse(&options, secure_getenv(OPTIONS_VARIABLE)) &&
        program_uses_libc()) {
        Origin origin;
        bool continues = inheritance_continues(&origin.counted_cpu_ns);
        origin.may_be_part = continues || options.follows_children;
        if (session_start(&options, origin)) __cxa_atexit(on_process_exit, NULL, NULL);
    }
    errno = saved_errno;
}

#elif defined(_WIN32)

// Nothing calls it, but setuptools tells the linker to export it.
void *PyInit_libjfrsampler(void) {
    return NULL;
}

#endif
