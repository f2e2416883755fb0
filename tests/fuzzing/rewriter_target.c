// Rewrites every method of a class. Under libFuzzer that is any bytes; with -DREWRITE_FILES it is
// each class file that is named on standard input, in place, and what cannot be traced is printed.
#include <assert.h>
#include <stdio.h>

#include "runtimes/jvm/tracing/rewrite.h"
#include "runtimes/jvm/tracing/tracer_class.h"

static bool chooses(const Rewriter *rewriter, Slice owner, Slice method, uint64_t *threshold_ns) {
    (void)rewriter, (void)owner, (void)method;
    *threshold_ns = INT64_MAX;
    return true;
}

static void complains(const Rewriter *rewriter, Slice owner, Slice method, Problem problem) {
    (void)rewriter, (void)owner, (void)method, (void)problem;
#ifdef REWRITE_FILES
    printf("%.*s.%.*s %s\n", (int)owner.size, owner.at, (int)method.size, method.at,
           problem_text(problem));
#endif
}

#ifdef REWRITE_FILES
static void save(const char *path, Output *output) {
    FILE *file = fopen(path, "wb");
    assert(file && fwrite(output->bytes, output->size, 1, file) == 1 && fclose(file) == 0);
    output->size = 0;
}

// The arguments: where to save the tracer's class, and `locals` or `plain`.
int main(int count, char **arguments) {
    static uint8_t bytes[4 << 20];
    assert(count == 3);
    Rewriter rewriter = {strcmp(arguments[2], "locals") == 0, chooses, complains};
    Output output = {0};
    tracer_class_put(&output);
    save(arguments[1], &output);
    for (char path[4096]; scanf(" %4095[^\n]", path) == 1;) {
        FILE *file = fopen(path, "rb");
        Slice class = {bytes, fread(bytes, 1, sizeof bytes, file), false};
        fclose(file);
        Rewriting result = rewrite_class(&rewriter, class, &output);
        assert(result != CLASS_UNREADABLE);
        if (result == CLASS_REWRITTEN) save(path, &output);
    }
    free(output.bytes);
}
#else
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    for (int has_variables = 0; has_variables < 2; has_variables++) {
        Rewriter rewriter = {has_variables, chooses, complains};
        Output output = {0};
        rewrite_class(&rewriter, (Slice){bytes, size, false}, &output);
        free(output.bytes);
    }
    return 0;
}
#endif
