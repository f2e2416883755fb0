#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/scatter.h"

#include <errno.h>

#include "sampler/kernel.h"

enum { CACHE_LINE = 64 };

static _Atomic enum { UNTRIED, ALLOWED, DENIED } permission;

bool scatter_is_allowed(void) {
    return permission == ALLOWED;
}

// The kernel pins pages for each piece on the far side of a call, and only copies those on the near
// side. So this process writes the pieces to itself: many times cheaper, and as safe from faults.
size_t scatter_at_once(const Memory *memory, const struct iovec *pieces, size_t count,
                       uint8_t *out) {
    if (!count || permission == DENIED || memory->read != own_memory(0).read || memory->handle)
        return 0;
    struct iovec whole = {out, 0};
    for (const struct iovec *piece = pieces; piece < pieces + count; piece++) {
        whole.iov_len += piece->iov_len;
        // The pieces are cold, and the kernel would wait for each in turn. This cannot fault.
        uintptr_t start = (uintptr_t)piece->iov_base, first_line = start - start % CACHE_LINE;
        for (size_t at = 0; at < start - first_line + piece->iov_len; at += CACHE_LINE)
            __builtin_prefetch((const void *)(first_line + at));
    }
    long copied =
        syscall(SYS_process_vm_writev, (long)current_tid(), pieces, count, &whole, 1L, 0L);
    if (copied < 0 && (errno == EPERM || errno == ENOSYS || errno == EACCES)) permission = DENIED;
    if (copied > 0 && permission == UNTRIED) permission = ALLOWED;
    return copied < 0 ? 0 : (size_t)copied;
}

void scatter_read(const Memory *memory, const struct iovec *pieces, size_t count, uint8_t *out) {
    size_t copied = count > 1 ? scatter_at_once(memory, pieces, count, out) : 0, at = 0;
    for (const struct iovec *piece = pieces; piece < pieces + count; at += piece++->iov_len)
        if (at + piece->iov_len > copied &&
            !memory_read(memory, (uintptr_t)piece->iov_base, out + at, piece->iov_len))
            memset(out + at, 0, piece->iov_len);
}

#endif
