// Names generated code from /tmp/perf-PID.map, to which a JIT compiler appends a line for each
// function: its address and size in hexadecimal, and its name. Anyone may have put that file there,
// so nothing in it is trusted. Not for signal handlers.
#pragma once

#include <sys/types.h>

#include "sampler/digest.h"
#include "writer/bytes.h"
#include "writer/namer.h"

enum { LONGEST_PERF_MAP_LINE = 1024 };

typedef struct {
    Namer namer;
    const char *proc_folder;
    // For another process, whose /tmp may be a link that must not lead out of its root.
    int (*open_elsewhere)(const char *root, const char *folder, const char *name);
    pid_t pid;
    uint64_t read_ticks, read_size, inode;
    uint32_t *buckets; // the latest link for each hash of a block of code
    Bytes links, names;
    size_t line_size; // of the line that is being read
    char line[LONGEST_PERF_MAP_LINE], name[2 * LONGEST_PERF_MAP_LINE], file[LONGEST_PERF_MAP_LINE];
} PerfMap;

// `map` must be zero. `pid` is as the target knows itself.
Namer *perf_map_start(PerfMap *map, const char *proc_folder, pid_t pid);
void perf_map_free(PerfMap *map);

// Takes the next bytes of the file.
void perf_map_add(PerfMap *map, const char *text, size_t size);

// Adds to a stack's key which functions its generated frames are in, since an address can be used
// again. Reads the file first, if the stack has such frames and is newer than the last reading.
Digest perf_map_identify(PerfMap *map, Digest key, uint64_t ticks, const Frame *frames,
                         size_t count);
