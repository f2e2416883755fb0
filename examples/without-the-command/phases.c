// Records one phase of its work, and dumps the recording when a step is slow.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <jfrtool.h>

static volatile unsigned long state = 1;

static double seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

__attribute__((noinline)) static void load(void) {
    for (double end = seconds() + 0.2; seconds() < end;)
        for (int turn = 0; turn < 100000; turn++) state += state >> 3;
}

__attribute__((noinline)) static void solve(int step) {
    for (double end = seconds() + (step == 7 ? 0.3 : 0.02); seconds() < end;)
        for (int turn = 0; turn < 100000; turn++) state = state * 33 + 1;
}

static void check(int result, const jfrtool_error *error) {
    if (result == 0) return;
    fprintf(stderr, "%s\n", error->message);
    exit(1);
}

int main(void) {
    jfrtool_error error;
    load();
    check(jfrtool_start("interval=4ms,max-age=1m,file=solve.jfr", &error), &error);
    for (int step = 0; step < 10; step++) {
        double start = seconds();
        solve(step);
        if (seconds() - start > 0.2) check(jfrtool_dump("slow-step.jfr", &error), &error);
    }
    check(jfrtool_stop(&error), &error);
    return 0;
}
