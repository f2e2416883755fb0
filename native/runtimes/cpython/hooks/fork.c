// From 3.12 on, os.fork() warns if /proc/self/stat counts more than one thread. So the interpreter
// is shown a copy that does not count the writer, and warns exactly when it would have anyway.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtimes/cpython/hooks/hooks.h"
#include "runtimes/cpython/hooks/own_interpreter.h"
#include "sampler/hooks.h"
#include "sampler/session.h"
#include "sampler/writer_thread.h"

DECLARE_HOOK(fopen64);

// The program's name, which is the second field, may hold anything.
static char *find_thread_count(char *line) {
    enum { NAME_FIELD = 2, THREADS_FIELD = 20 };
    char *space = strrchr(line, ')');
    for (int field = NAME_FIELD; space && field < THREADS_FIELD; field++)
        space = strchr(space + 1, ' ');
    return space ? space + 1 : NULL;
}

__attribute__((noinline)) static FILE *without_writer(FILE *status) {
    char line[1024], *rest;
    if (!status) return NULL;
    int saved_errno = errno;
    line[fread(line, 1, sizeof line - 1, status)] = 0;
    char *count = find_thread_count(line);
    FILE *copy = count ? fmemopen(NULL, sizeof line, "w+") : NULL;
    if (copy) {
        long threads = strtol(count, &rest, 10);
        (void)fprintf(copy, "%.*s%ld%s", (int)(count - line), line, threads - 1, rest);
        (void)fclose(status);
        status = copy;
    }
    (void)fseek(status, 0, SEEK_SET);
    errno = saved_errno;
    return status;
}

static FILE *hook_fopen64(const char *restrict path, const char *restrict mode) {
    // Some programs pass a null path, against the declaration, and get an error.
    const char *volatile given = path;
    if (given && strcmp(path, "/proc/self/stat") == 0 && session_is_here() &&
        writer_thread_is_running() && own_interpreter_look_at(__builtin_return_address(0)))
        return without_writer(real_fopen64(path, mode));
    return real_fopen64(path, mode);
}

static const Hook hooks[] = {HOOK(fopen64)};
const HookList python_fork_hooks = {hooks, LENGTH(hooks)};

#endif
