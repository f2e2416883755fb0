// Reports the calls of malloc and its kin, of `new` and of mmap.
//
// One of these may call another, and the innermost reports the block. That takes no flag, which an
// exception from `new` would leave set.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <stdarg.h>
#include <sys/mman.h>

#include "engines/allocations.h"
#include "engines/anonymous.h"
#include "sampler/hooks.h"

static inline void *report(void *block, size_t size, unsigned reports_before) {
    if (allocation_line.reports == reports_before) allocations_add(block, size);
    return block;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists that bring their own.
#define ALLOCATES(name, parameters, arguments, bytes)                                              \
    static void *(*real_##name)parameters;                                                         \
    static void *hook_##name parameters {                                                          \
        unsigned reports = allocation_line.reports;                                                \
        return report(real_##name arguments, bytes, reports);                                      \
    }

#define FREES(name, parameters, arguments)                                                         \
    static void(*real_##name) parameters;                                                          \
    static void hook_##name parameters {                                                           \
        allocations_remove(block);                                                                 \
        real_##name arguments;                                                                     \
    }

// A null result means that the block was freed if nothing was asked for, and else that it stays.
#define RESIZES(name, parameters, arguments, bytes, is_empty)                                      \
    static void *(*real_##name)parameters;                                                         \
    static void *hook_##name parameters {                                                          \
        unsigned reports = allocation_line.reports;                                                \
        uint64_t moment = allocations_moment();                                                    \
        void *resized = real_##name arguments;                                                     \
        if (resized || (is_empty)) allocations_remove_since(block, moment);                        \
        return report(resized, bytes, reports);                                                    \
    }
// NOLINTEND(bugprone-macro-parentheses)

ALLOCATES(malloc, (size_t size), (size), size)
ALLOCATES(calloc, (size_t count, size_t size), (count, size), (count * size))
ALLOCATES(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATES(memalign, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATES(valloc, (size_t size), (size), size)
ALLOCATES(pvalloc, (size_t size), (size), size)
RESIZES(realloc, (void *block, size_t size), (block, size), size, !size)
RESIZES(reallocarray, (void *block, size_t count, size_t size), (block, count, size),
        (count * size), !count || !size)
FREES(free, (void *block), (block))
FREES(free_sized, (void *block, size_t size), (block, size))
FREES(free_aligned_sized, (void *block, size_t alignment, size_t size), (block, alignment, size))

static int (*real_posix_memalign)(void **, size_t, size_t);

static int hook_posix_memalign(void **block, size_t alignment, size_t size) {
    unsigned reports = allocation_line.reports;
    int error = real_posix_memalign(block, alignment, size);
    if (!error) report(*block, size, reports);
    return error;
}

// jemalloc's own interface.
ALLOCATES(mallocx, (size_t size, int flags), (size, flags), size)
RESIZES(rallocx, (void *block, size_t size, int flags), (block, size, flags), size, false)
FREES(dallocx, (void *block, int flags), (block, flags))
FREES(sdallocx, (void *block, size_t size, int flags), (block, size, flags))

// C++ adds up to two words to each operator: a size, an alignment or `nothrow`. To pass on two does
// no harm where there are fewer, since they are in registers.
#if SIZE_MAX > UINT32_MAX
#define SIZE_T "m"
#else
#define SIZE_T "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

#define EACH_NEW(DO, kind, code)                                                                   \
    DO(new_##kind, code SIZE_T)                                                                    \
    DO(new_##kind##_nothrow, code SIZE_T NOTHROW)                                                  \
    DO(new_##kind##_aligned, code SIZE_T ALIGNED)                                                  \
    DO(new_##kind##_aligned_nothrow, code SIZE_T ALIGNED NOTHROW)
#define EACH_DELETE(DO, kind, code)                                                                \
    DO(delete_##kind, code "Pv")                                                                   \
    DO(delete_##kind##_sized, code "Pv" SIZE_T)                                                    \
    DO(delete_##kind##_nothrow, code "Pv" NOTHROW)                                                 \
    DO(delete_##kind##_aligned, code "Pv" ALIGNED)                                                 \
    DO(delete_##kind##_sized_aligned, code "Pv" SIZE_T ALIGNED)                                    \
    DO(delete_##kind##_aligned_nothrow, code "Pv" ALIGNED NOTHROW)
#define EACH_OPERATOR(NEW, DELETE)                                                                 \
    EACH_NEW(NEW, object, "_Znw")                                                                  \
    EACH_NEW(NEW, array, "_Zna")                                                                   \
    EACH_DELETE(DELETE, object, "_Zdl") EACH_DELETE(DELETE, array, "_Zda")

#define DEFINE_NEW(name, symbol)                                                                   \
    ALLOCATES(name, (size_t size, size_t second, size_t third), (size, second, third), size)
#define DEFINE_DELETE(name, symbol)                                                                \
    FREES(name, (void *block, size_t second, size_t third), (block, second, third))
EACH_OPERATOR(DEFINE_NEW, DEFINE_DELETE)

// Address space that cannot be touched is only reserved.
static void *report_mapping(void *start, size_t size, int protection, int flags, uint64_t moment,
                            const void *caller) {
    if (start == MAP_FAILED) return start;
    if (flags & MAP_FIXED) allocations_unmap(start, size, moment);
    if (flags & MAP_ANONYMOUS && protection != PROT_NONE)
        allocations_map(start, size, caller);
    else
        anonymous_remove((uintptr_t)start);
    return start;
}

#define MAPS(name, Offset)                                                                         \
    static void *(*real_##name)(void *, size_t, int, int, int, Offset);                            \
    static void *hook_##name(void *hint, size_t size, int protection, int flags, int fd,           \
                             Offset offset) {                                                      \
        uint64_t moment = allocations_moment();                                                    \
        void *start = real_##name(hint, size, protection, flags, fd, offset);                      \
        return report_mapping(start, size, protection, flags, moment,                              \
                              __builtin_return_address(0));                                        \
    }

MAPS(mmap, long)
MAPS(mmap64, int64_t)
DECLARE_HOOK(munmap);
DECLARE_HOOK(mremap);

static int hook_munmap(void *start, size_t size) {
    uint64_t moment = allocations_moment();
    anonymous_remove((uintptr_t)start);
    int result = real_munmap(start, size);
    if (result == 0) allocations_unmap(start, size, moment);
    return result;
}

static void *hook_mremap(void *old, size_t old_size, size_t size, int flags, ...) {
    enum { KEEPS_OLD_MAPPING = 4 }; // MREMAP_DONTUNMAP, which older headers lack
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | KEEPS_OLD_MAPPING) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    uint64_t moment = allocations_moment();
    bool is_anonymous = anonymous_remove((uintptr_t)old);
    void *start = real_mremap(old, old_size, size, flags, wanted);
    if (start == MAP_FAILED) {
        if (is_anonymous) anonymous_add((uintptr_t)old);
        return start;
    }
    if (flags & MREMAP_FIXED) allocations_unmap(start, size, moment);
    is_anonymous |= allocations_unmap(old, old_size, moment);
    if (is_anonymous) allocations_map(start, size, __builtin_return_address(0));
    return start;
}

// A program calls the functions that it has built in directly. To see only its libraries' calls
// would be to see blocks whose frees are missing.
#define IN_LIBRARY(name) HOOK_BESIDE(#name, #name, name)
// Any other `new` gets its memory from malloc or mmap.
#define IN_ALLOCATOR(name, symbol) HOOK_BESIDE("malloc", symbol, name),

static const Hook hooks[] = {IN_LIBRARY(malloc),
                             IN_LIBRARY(calloc),
                             IN_LIBRARY(aligned_alloc),
                             IN_LIBRARY(memalign),
                             IN_LIBRARY(posix_memalign),
                             IN_LIBRARY(valloc),
                             IN_LIBRARY(pvalloc),
                             IN_LIBRARY(realloc),
                             IN_LIBRARY(reallocarray),
                             IN_LIBRARY(free),
                             IN_LIBRARY(free_sized),
                             IN_LIBRARY(free_aligned_sized),
                             IN_LIBRARY(mallocx),
                             IN_LIBRARY(rallocx),
                             IN_LIBRARY(dallocx),
                             IN_LIBRARY(sdallocx),
                             HOOK(mmap),
                             HOOK(mmap64),
                             HOOK(munmap),
                             HOOK(mremap),
                             EACH_OPERATOR(IN_ALLOCATOR, IN_ALLOCATOR)};
const HookList allocation_hooks = {hooks, LENGTH(hooks)};

bool allocation_hooks_are_whole(void) {
    return real_malloc;
}

#endif
