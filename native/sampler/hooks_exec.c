// Carries the sampler into the next program, or says why not. Timers end at exec by themselves, and
// the kernel drops their pending signals.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "outside/doorbell.h"
#include "sampler/hooks.h"
#include "sampler/ignored_signals.h"
#include "sampler/inheritance.h"
#include "sampler/program.h"
#include "sampler/run.h"
#include "sampler/session.h"
#include "sampler/shortfalls.h"
#include "sampler/signals.h"

DECLARE_HOOK(execve);
DECLARE_HOOK(execv);
DECLARE_HOOK(execvp);
DECLARE_HOOK(execvpe);
DECLARE_HOOK(execl);
DECLARE_HOOK(execlp);
DECLARE_HOOK(execle);
DECLARE_HOOK(fexecve);
DECLARE_HOOK(posix_spawn);
DECLARE_HOOK(posix_spawnp);
DECLARE_HOOK(system);
DECLARE_HOOK(popen);
static int (*real_execveat)(int, const char *, char *const *, char *const *, int);

typedef struct {
    enum { BY_PATH, BY_DESCRIPTOR, BY_FOLDER, BY_SPAWN } way;
    Program program;
    char *const *arguments;
    int flags;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    __typeof__(execv) *by_environ; // the function that was called, if it takes no environment
} Call;

static int perform(const Call *call, char *const *environment) {
    const Program *program = &call->program;
    switch (call->way) {
    case BY_PATH:
        return (program->is_searched ? real_execvpe : real_execve)(program->path, call->arguments,
                                                                   environment);
    case BY_DESCRIPTOR:
        return real_fexecve(program->folder, call->arguments, environment);
    case BY_FOLDER:
        return real_execveat(program->folder, program->path, call->arguments, environment,
                             call->flags);
    default:
        return (program->is_searched ? real_posix_spawnp : real_posix_spawn)(
            call->pid, program->path, call->actions, call->attributes, call->arguments,
            environment);
    }
}

// Warns if the program will not be recorded, and returns whether to preload all the same: the
// children of a static program can be recorded, but a loader that fails to preload complains.
static bool may_preload(const Program *program, ProgramKind kind) {
    static const char *const obstacles[] = {
        [PROGRAM_STATIC] = "it is statically linked",
        [PROGRAM_PRIVILEGED] = "it runs with other privileges",
        [PROGRAM_OTHER_CPU] = "it is built for another architecture",
        [PROGRAM_OTHER_LIBC] = "it is built for another C library",
    };
    if (kind == PROGRAM_MISSING) return true;
    if (kind == PROGRAM_STATIC && doorbell_ring(session_options()->file)) return true;
    const char *obstacle = obstacles[kind];
    if (!obstacle && !inheritance_library_is_readable()) obstacle = "it may not read the sampler";
    if (!obstacle && !run_is_reachable()) obstacle = "it may not write to the output's folder";
    if (obstacle)
        add_warning("%s is not recorded: %s", *program->path ? program->path : "a child", obstacle);
    return !obstacle || kind == PROGRAM_STATIC;
}

// Another preloaded library gets the call that it wraps, if `environ` will do as it is.
static bool goes_to_wrapper(const Call *call, Inheritance what) {
    if (!call->by_environ || patch_is_from_libc((void (*)(void))call->by_environ)) return false;
    return !inheritance_applies(environ) ||
           (what != INHERIT_NOTHING && session_options()->follows_children &&
            inheritance_is_intact(environ));
}

static int run(const Call *call, char *const *environment) {
    int saved_errno = errno;
    bool ends_session = call->way != BY_SPAWN && session_is_here();
    bool applies = inheritance_applies(environment);
    if (!ends_session) session_expect_child();
    Inheritance what = INHERIT_NOTHING;
    if (ends_session || (applies && session_options()->follows_children)) {
        ProgramKind kind = program_judge(&call->program);
        if (applies && may_preload(&call->program, kind))
            what = ends_session ? INHERIT_SAMPLER_AND_CLOCK : INHERIT_SAMPLER;
        // A search of PATH can be one failing exec after another.
        ends_session &= kind != PROGRAM_MISSING;
    }
    if (ends_session) session_prepare_end();
    bool reveals_blocks = ends_session || (signals_hidden_blocks() && session_is_here());
    if (reveals_blocks) signals_reveal_blocks();
    IgnoredSignals ignored;
    ignored_signals_reveal(&ignored);
    char *space[applies ? inheritance_space(environment) : 1];
    if (applies) environment = inheritance_build(environment, what, space);
    errno = saved_errno;
    int result = goes_to_wrapper(call, what) ? call->by_environ(call->program.path, call->arguments)
                                             : perform(call, environment);
    ignored_signals_hide(&ignored);
    if (reveals_blocks) signals_hide_blocks(0);
    if (ends_session) session_go_on();
    return result;
}

static int run_path(const char *path, bool is_searched, char *const *arguments,
                    char *const *environment) {
    Call call = {BY_PATH, {AT_FDCWD, path, is_searched}, .arguments = arguments};
    return run(&call, environment);
}

static int hook_execve(const char *path, char *const arguments[], char *const environment[]) {
    return run_path(path, false, arguments, environment);
}

static int hook_execv(const char *path, char *const arguments[]) {
    Call call = {BY_PATH, {AT_FDCWD, path, false}, arguments, .by_environ = real_execv};
    return run(&call, environ);
}

static int hook_execvpe(const char *name, char *const arguments[], char *const environment[]) {
    return run_path(name, true, arguments, environment);
}

static int hook_execvp(const char *name, char *const arguments[]) {
    Call call = {BY_PATH, {AT_FDCWD, name, true}, arguments, .by_environ = real_execvp};
    return run(&call, environ);
}

static int run_list(const char *path, bool is_searched, bool has_environment, const char *first,
                    va_list rest) {
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *each = first; each; each = va_arg(counted, const char *)) count++;
    va_end(counted);
    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t index = 1; index <= count; index++) arguments[index] = va_arg(rest, char *);
    if (has_environment) return hook_execve(path, arguments, va_arg(rest, char *const *));
    return (is_searched ? hook_execvp : hook_execv)(path, arguments);
}

#define DEFINE_LIST_HOOK(name, is_searched, has_environment)                                       \
    static int hook_##name(const char *path, const char *first, ...) {                             \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = run_list(path, is_searched, has_environment, first, rest);                    \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

DEFINE_LIST_HOOK(execl, false, false)
DEFINE_LIST_HOOK(execlp, true, false)
DEFINE_LIST_HOOK(execle, false, true)

static int hook_fexecve(int fd, char *const arguments[], char *const environment[]) {
    return run(&(Call){BY_DESCRIPTOR, {fd, "", false}, .arguments = arguments}, environment);
}

static int hook_execveat(int folder, const char *path, char *const *arguments,
                         char *const *environment, int flags) {
    Call call = {BY_FOLDER, {folder, path, false}, .arguments = arguments, .flags = flags};
    return run(&call, environment);
}

#define DEFINE_SPAWN_HOOK(name, is_searched)                                                       \
    static int hook_##name(                                                                        \
        pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,                   \
        const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[]) { \
        Program program = {AT_FDCWD, path, is_searched};                                           \
        return run(&(Call){BY_SPAWN, program, arguments, 0, pid, actions, attributes, NULL},       \
                   environment);                                                                   \
    }

DEFINE_SPAWN_HOOK(posix_spawn, false)
DEFINE_SPAWN_HOOK(posix_spawnp, true)

// These two start the shell inside libc, with the environment as it is.
static void before_shell(void) {
    session_expect_child();
    if (session_is_here() && session_options()->follows_children && inheritance_applies(environ) &&
        !inheritance_is_intact(environ))
        add_warning("a shell command of %s is not recorded: the environment was cleared, or "
                    "never named the sampler",
                    program_invocation_short_name);
}

static int hook_system(const char *command) {
    before_shell();
    return real_system(command);
}

static FILE *hook_popen(const char *command, const char *mode) {
    before_shell();
    return real_popen(command, mode);
}

static const Hook hooks[] = {
    HOOK(execve),       HOOK(execv),  HOOK(execvp),  HOOK(execvpe),  HOOK(execl),
    HOOK(execlp),       HOOK(execle), HOOK(fexecve), HOOK(execveat), HOOK(posix_spawn),
    HOOK(posix_spawnp), HOOK(system), HOOK(popen),
};
const HookList exec_hooks = {hooks, LENGTH(hooks)};

#endif
