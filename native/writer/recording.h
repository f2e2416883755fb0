// Turns one process image's samples into JFR events and constants, in chunks that stand alone.
// Not for signal handlers.
#pragma once

#include <sys/types.h>

#include "unwind/walker.h"
#include "writer/chunk_file.h"
#include "writer/ids.h"
#include "writer/libraries.h"
#include "writer/namer.h"
#include "writer/settings.h"

enum { TASK_NAME_SIZE = 16 };

// The ids of thread states. `STATE_DEFAULT` marks a CPU sample, and the others a wall sample.
enum { STATE_DEFAULT = 1, STATE_RUNNABLE, STATE_SLEEPING };

// One event of any type. Its fields are filled in as they are declared: the first thread and the
// stack are the sample's, each string or class takes its next text, and all else its next value.
typedef struct {
    unsigned type;
    pid_t tid;
    uint64_t ticks;
    uint64_t repeats; // intervals that it stands for
    uint64_t values[6];
    uint64_t thread_handle; // for the runtime to name the thread by
    uint32_t frame_count;   // zero for an event with no stack
    uint32_t text_size;     // of the strings that follow the frames, with their terminators
    bool is_truncated;
    char thread_name[TASK_NAME_SIZE];
} Sample;

typedef struct {
    pid_t pid, parent_pid;
    char process_name[TASK_NAME_SIZE];
    const Settings *settings;
    uint64_t depth;
    uint64_t chunk_size; // from which on a new chunk is begun
    const Modules *modules;
    void (*warn)(const char *format, ...);
} Subject;

// Entries of one constant pool that await the next flush.
typedef struct {
    Bytes bytes;
    size_t count;
} Pool;

enum { POOL_THREAD, POOL_STACK, POOL_METHOD, POOL_CLASS, POOL_SYMBOL, POOL_FRAME_TYPE, POOL_STATE };

// A frame as `chunk` has written it.
typedef struct {
    Frame frame;
    uint32_t chunk, method, line, bytecode_index, type;
} NamedFrame;

// Set `subject` and the start of `libraries` in zeroed memory, and call `recording_start`.
typedef struct {
    Subject subject;
    Libraries libraries;
    Namer *namers[ORIGIN_COUNT]; // one must be set before its first frame comes
    Namer *thread_namer;
    const char *runtime;
    ChunkFile file;
    uint32_t chunk; // counted from 1
    enum { CHUNK_CLOSED, CHUNK_IN_MEMORY, CHUNK_IN_FILE } chunk_state;
    size_t settings_written; // in this chunk
    bool is_chunk_ending;
    uint64_t flush_ticks;
    uint64_t unflushed_samples;
    Ids threads, stacks, methods, classes, symbols;
    Pool pools[POOL_STATE + 1];
    Bytes events, joined_pools, name;
    bool is_out_of_memory;
    bool is_paused;  // samples and tallies are dropped
    bool is_awaited; // by a dump or a pause, so nothing may be kept back for a later flush
    NamedFrame named_frames[1 << 14];
} Recording;

void recording_start(Recording *recording);
void recording_free(Recording *recording);

// Does nothing if it is the one in use.
void recording_use_runtime(Recording *recording, const char *name, FrameOrigin origin,
                           Namer *namer);

void recording_add_sample(Recording *recording, const Sample *sample, const Frame *frames);
// `type` is TYPE_LOST_SAMPLES or TYPE_FAILED_WALKS.
void recording_add_tally(Recording *recording, unsigned type, const char *cause, uint64_t count);
void recording_add_warning(Recording *recording, const char *message);

static inline bool recording_has_news(const Recording *recording) {
    return recording->events.size;
}

// The most by which the next flush can grow the file.
size_t recording_size_of_news(const Recording *recording);

// The chunk ends with the next flush, or now if there is no news.
void recording_end_chunk(Recording *recording);
// Unless one is open. It is news, even with no samples.
void recording_open_chunk(Recording *recording);

// Returns zero or an errno. After an error, only `recording_give_up` may write again.
int recording_flush(Recording *recording, int fd);

// The next flush starts a new file. There must be no news.
void recording_forget_file(Recording *recording);

// Drops what could not be flushed, and tries to end the file with `message`, which must be short.
void recording_give_up(Recording *recording, int fd, const char *message);
