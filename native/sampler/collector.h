// Walks a sampled thread's stack and queues the result for the writer.
//
// A handler borrows a lane: a walker and a ring that nobody else is using. So handlers never wait,
// and memory follows the number of threads sampled at the same instant, not the number that exist.
// All but opening, closing and draining may run in a signal handler.
#pragma once

#include "runtimes/runtime.h"
#include "writer/recording.h"

// Frames in the module that starts at `hidden_module` are left out. `on_filling` asks the writer to
// come soon and make room.
bool collector_open(const Target *target, size_t depth, uintptr_t hidden_module,
                    void (*on_filling)(void));
// Waits for the handlers that are under way; later ones take no sample.
void collector_close(void);
// From now on it walks the stacks; null for none. It must last until the collector is closed.
void collector_use_runtime(Runtime *runtime);

// While it is paused, samples are neither taken nor counted as lost.
void collector_pause(bool is_paused);
bool collector_is_paused(void);

// A sample in the making.
typedef struct {
    Sample *sample;
    Stack *stack;
} Capture;

// Borrows a lane, and copies `event` into it. Its ticks, repeats and thread default to now, one
// and the caller. False if there is no room, which is counted as a loss.
bool capture_begin(Capture *capture, const Sample *event);
// Set `stack->walker.registers` first, unless the thread has a context.
WalkState capture_walk(const Capture *capture, const WalkedThread *thread);
// For the event's next string or class field; after the walk. A text too long for the room is cut.
void capture_add_text(const Capture *capture, const char *text, size_t size);
// Each gives the lane back.
void capture_submit(const Capture *capture);
void capture_abandon(const Capture *capture);

// All of that for the calling thread, from its signal handler or, with no context, from a hook.
void collector_sample(const Sample *event, const ucontext_t *context);

// For the writer: a sample without texts, whose stack was kept from an earlier capture. It goes
// into `recording`, or with none is queued.
void collector_add_kept(Recording *recording, const Sample *sample, const Frame *frames);

void collector_drain(Recording *recording);
// A receipt is taken before the capture is submitted, and later tells whether it has been drained.
uint64_t capture_receipt(const Capture *capture);
bool collector_has_drained(uint64_t receipt);
