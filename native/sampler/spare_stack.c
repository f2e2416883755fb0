#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/spare_stack.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "sampler/kernel.h"

// Only address space, until a handler uses it. Each is two mappings, of which a process can have
// only so many.
enum { SPARE_SIZE = 256 << 10, MOST_SPARES = 1024 };

typedef struct {
    atomic_bool is_taken;
    char *start;
} Spare;

static Spare spares[MOST_SPARES];
static THREAD_LOCAL Spare *own;
static pthread_key_t exit_key;
static bool has_exit_key;

static stack_t current_stack(void) {
    stack_t stack = {0};
    syscall(SYS_sigaltstack, NULL, &stack);
    return stack;
}

static void use_own(void) {
    syscall(SYS_sigaltstack, &(stack_t){.ss_sp = own->start, .ss_size = SPARE_SIZE}, NULL);
}

static void give_back(void *unused) {
    (void)unused;
    if (!own) return;
    bool is_in_use = current_stack().ss_sp == own->start;
    if (is_in_use && syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL)) return;
    own->is_taken = false;
    own = NULL;
}

static void create_key(void) {
    has_exit_key = pthread_key_create(&exit_key, give_back) == 0;
}

// Unlike `pages` it is inherited, as a forked child's thread still has it for its alternate stack.
static char *map_with_guard(void) {
    size_t guard = getauxval(AT_PAGESZ);
    char *start = mmap(NULL, guard + SPARE_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (start == MAP_FAILED) return NULL;
    mprotect(start, guard, PROT_NONE);
    return start + guard;
}

static Spare *take(void) {
    for (Spare *spare = spares; spare < spares + MOST_SPARES; spare++) {
        if (spare->is_taken || atomic_exchange(&spare->is_taken, true)) continue;
        if (!spare->start) spare->start = map_with_guard();
        if (spare->start) return spare;
        spare->is_taken = false;
        break;
    }
    return NULL;
}

void spare_stack_provide(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, create_key);
    if (has_exit_key && current_stack().ss_flags & SS_DISABLE && (own || (own = take()))) {
        pthread_setspecific(exit_key, own);
        use_own();
    }
    errno = saved_errno;
}

int spare_stack_hide_from(int (*change)(const stack_t *, stack_t *), const stack_t *stack,
                          stack_t *previous) {
    int result = change(stack, previous);
    if (result != 0 || !own) return result;
    if (previous && previous->ss_sp == own->start) *previous = (stack_t){.ss_flags = SS_DISABLE};
    if (stack && current_stack().ss_flags & SS_DISABLE) use_own();
    return result;
}

bool stack_has_room(size_t size, bool is_after_signal) {
    stack_t stack = current_stack();
    if (!(stack.ss_flags & SS_ONSTACK)) return true;
    size_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack.ss_sp;
    // The frame depends on the CPU, and one is part of what has been used.
    return left >= size + (is_after_signal ? stack.ss_size - left : 0);
}

#endif
