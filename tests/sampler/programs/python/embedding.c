// Runs argv[1] in an embedded interpreter: the one linked in, or the library that argv[2] names.
#include <dlfcn.h>
#include <stddef.h>

typedef struct {
    void (*start)(void);
    int (*run)(const char *code, void *flags);
    int (*end)(void);
} Python;

__attribute__((noinline)) int host(const Python *python, const char *code) {
    python->start();
    return python->run(code, NULL) | python->end();
}

int main(int count, char **words) {
    void *library = count > 2 ? dlopen(words[2], RTLD_NOW | RTLD_GLOBAL) : RTLD_DEFAULT;
    Python python = {dlsym(library, "Py_Initialize"), dlsym(library, "PyRun_SimpleStringFlags"),
                     dlsym(library, "Py_FinalizeEx")};
    // Twice, since an interpreter can be started again.
    return !python.start || host(&python, words[1]) || host(&python, words[1]);
}
