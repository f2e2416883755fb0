// Copies the file after each page of each write: every state that a kill could leave.
// Link with -Wl,--wrap=pwrite.
#include "scenario.h"

#include <fcntl.h>
#include <sys/sendfile.h>

#include "sampler/kernel.h"
#include "writer/recording.h"

ssize_t __real_pwrite(int fd, const void *data, size_t size, off_t offset);

ssize_t __wrap_pwrite(int fd, const void *data, size_t size, off_t offset) {
    static int state;
    size_t in_page = 4096 - (size_t)offset % 4096;
    ssize_t written = __real_pwrite(fd, data, size < in_page ? size : in_page, offset);
    char name[32];
    snprintf(name, sizeof name, "state-%03d.jfr", state++);
    int copy = open(name, O_WRONLY | O_CREAT, 0600);
    CHECK(sendfile(copy, fd, &(off_t){0}, 1 << 30) > 0 && close(copy) == 0);
    return written;
}

// Takes the number of samples in each flush.
SCENARIO(flushes) {
    static Recording recording = {
        .subject = {.event = "cpu", .engine = "timer", .interval_ns = 1, .chunk_size = 12000}};
    int fd = open("whole", O_RDWR | O_CREAT, 0600);
    recording_start(&recording);
    for (uint32_t depth = 1; *arguments; arguments++, depth++) {
        Frame frames[depth];
        for (uint32_t at = 0; at < depth; at++) frames[at] = (Frame){.module = NO_MODULE};
        Sample sample = {.type = TYPE_EXECUTION_SAMPLE,
                         .tid = 1,
                         .ticks = now_ns(),
                         .repeats = (uint64_t)atoi(*arguments),
                         .values = {STATE_DEFAULT},
                         .frame_count = depth,
                         .thread_name = "main"};
        recording_add_sample(&recording, &sample, frames);
        CHECK(recording_flush(&recording, fd) == 0);
    }
}
