#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/tracing/open_calls.h"

#include <stdlib.h>

#include "sampler/digest.h"

// Lookups stay quick up to some hundred thousand suspended coroutines.
static OpenCall *buckets[1 << 15];

static OpenCall **link_to(uintptr_t frame) {
    OpenCall **link = &buckets[scramble(frame) % LENGTH(buckets)];
    while (*link && (*link)->frame != frame) link = &(*link)->next;
    return link;
}

OpenCall *open_calls_add(uintptr_t frame) {
    OpenCall *call = malloc(sizeof *call);
    if (!call) return NULL;
    *call = (OpenCall){.frame = frame, .run = tracing_run()};
    interpreter_lock();
    *link_to(frame) = call;
    interpreter_unlock();
    return call;
}

OpenCall *open_calls_find(uintptr_t frame) {
    interpreter_lock();
    OpenCall *call = *link_to(frame);
    interpreter_unlock();
    return call;
}

void open_calls_remove(OpenCall *call) {
    if (!call) return;
    interpreter_lock();
    *link_to(call->frame) = call->next;
    interpreter_unlock();
    python.release(call->watch);
    python.release(call->code);
    free(call);
}

void open_calls_forget(void) {
    for (size_t index = 0; index < LENGTH(buckets); index++) {
        for (OpenCall *call; (call = buckets[index]); free(call)) buckets[index] = call->next;
    }
}

#endif
