// To be preloaded. It says which of its functions was called, and passes the call on.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#define WRAP(name)                                                                                 \
    int name(const char *path, char *const arguments[]) {                                          \
        dprintf(STDOUT_FILENO, #name "\n");                                                        \
        return ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))(path, arguments);                     \
    }

WRAP(execv)
WRAP(execvp)
