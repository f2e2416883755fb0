// For libFuzzer: takes any bytes as a class file, and traces all of its methods.
#include "runtimes/jvm/tracing/rewrite.h"

static bool chooses(const Rewriter *rewriter, Slice owner, Slice method, uint64_t *threshold_ns) {
    (void)rewriter, (void)owner, (void)method;
    *threshold_ns = 1;
    return true;
}

static void complains(const Rewriter *rewriter, Slice owner, Slice method, Problem problem) {
    (void)rewriter, (void)owner, (void)method, (void)problem;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    for (int has_variables = 0; has_variables < 2; has_variables++) {
        Rewriter rewriter = {has_variables, chooses, complains, {0}};
        Output output = {0};
        rewrite_class(&rewriter, (Slice){bytes, size, false}, &output);
        free(output.bytes);
    }
    return 0;
}
