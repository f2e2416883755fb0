#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/pages.h"

#include <string.h>
#include <sys/mman.h>

#include "sampler/kernel.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { RED_ZONE = 4096 };
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
enum { RED_ZONE = 0 };
#endif

void *pages_allocate(size_t size) {
    char *pages = (char *)syscall(MMAP_CALL, NULL, size + RED_ZONE, (long)(PROT_READ | PROT_WRITE),
                                  (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
    if (pages == MAP_FAILED) return NULL;
    madvise(pages, size + RED_ZONE, MADV_DONTFORK);
    ASAN_UNPOISON_MEMORY_REGION(pages, size);
    ASAN_POISON_MEMORY_REGION(pages + size, RED_ZONE);
    return pages;
}

void *pages_grow(void *pages, size_t size, size_t new_size) {
    void *grown = pages_allocate(new_size);
    if (grown && pages) {
        memcpy(grown, pages, size);
        pages_free(pages, size);
    }
    return grown;
}

void pages_free(void *pages, size_t size) {
    if (!pages) return;
    ASAN_UNPOISON_MEMORY_REGION(pages, size + RED_ZONE);
    syscall(SYS_munmap, pages, size + RED_ZONE);
}

#endif
