// Copies the file after each page of each write: every state that a kill could leave.
// Link with -Wl,--wrap=pwrite,--wrap=pwrite64.
#include "sampler/platform.h"

#include "scenario.h"

#include <fcntl.h>
#include <sys/sendfile.h>

#include "sampler/kernel.h"
#include "writer/compaction.h"
#include "writer/recording.h"

static bool keeps_states;

ssize_t __real_pwrite(int fd, const void *data, size_t size, off_t offset);

ssize_t __wrap_pwrite(int fd, const void *data, size_t size, off_t offset) {
    static int state;
    size_t in_page = 4096 - (size_t)offset % 4096;
    ssize_t written = __real_pwrite(fd, data, size < in_page ? size : in_page, offset);
    if (!keeps_states) return written;
    char name[32];
    snprintf(name, sizeof name, "state-%03d.jfr", state++);
    int copy = open(name, O_WRONLY | O_CREAT, 0600);
    CHECK(sendfile(copy, fd, &(off_t){0}, 1 << 30) > 0 && close(copy) == 0);
    return written;
}

ssize_t __wrap_pwrite64(int fd, const void *data, size_t size, off_t offset) {
    return __wrap_pwrite(fd, data, size, offset);
}

static Settings settings;
static Recording recording = {.subject.settings = &settings};

// Takes the number of samples in each flush.
static int write_file(char **counts, uint64_t chunk_size) {
    int fd = open("whole", O_RDWR | O_CREAT, 0600);
    recording.subject.chunk_size = chunk_size;
    recording_start(&recording);
    for (uint32_t depth = 1; *counts; counts++, depth++) {
        Frame frames[depth];
        for (uint32_t at = 0; at < depth; at++) frames[at] = (Frame){.module = NO_MODULE};
        Sample sample = {.type = TYPE_EXECUTION_SAMPLE,
                         .tid = 1,
                         .ticks = now_ns(),
                         .repeats = (uint64_t)atoi(*counts),
                         .values = {STATE_DEFAULT},
                         .frame_count = depth,
                         .thread_name = "main"};
        recording_add_sample(&recording, &sample, frames);
        CHECK(recording_flush(&recording, fd) == 0);
    }
    return fd;
}

SCENARIO(flushes) {
    keeps_states = true;
    write_file(arguments, 12000);
}

// The oldest chunk, again and again, and the last as if its process had ended.
SCENARIO(drops) {
    int fd = write_file(arguments, 1);
    keeps_states = true;
    for (ChunkSpan oldest = {0}; next_chunk(fd, &oldest);) {
        if (oldest.is_gap) continue;
        ChunkFile *open = oldest.start == recording.file.start ? NULL : &recording.file;
        CHECK(compact(fd, oldest.end_ticks + 1, &(int64_t){INT64_MAX}, open) == 0);
        oldest = (ChunkSpan){0};
    }
}
