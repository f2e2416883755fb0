// Ends spans on small stacks that have a guard page, and prints how many.
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "jfrtool.h"

enum { SMALLEST = 2048, LARGEST = 16384, STEP = 256 };

static int count;

static void mark(void) {
    jfrtool_span_end(jfrtool_span_begin("cramped"));
    count++;
}

int main(void) {
    size_t page = (size_t)getpagesize();
    char *guard = mmap(NULL, page + LARGEST, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mprotect(guard + page, LARGEST, PROT_READ | PROT_WRITE) != 0) return 1;
    mark(); // binding the symbols takes room too
    for (size_t size = SMALLEST; size <= LARGEST; size += STEP) {
        ucontext_t caller, cramped;
        getcontext(&cramped);
        cramped.uc_stack = (stack_t){.ss_sp = guard + page, .ss_size = size};
        cramped.uc_link = &caller;
        makecontext(&cramped, mark, 0);
        swapcontext(&caller, &cramped);
    }
    printf("%d\n", count);
}
