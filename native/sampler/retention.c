#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/retention.h"

#include <errno.h>
#include <fcntl.h>

#include "sampler/folder.h"
#include "sampler/kept_file.h"
#include "sampler/output.h"
#include "sampler/run.h"
#include "writer/compaction.h"

// What is kept is cut into about this many chunks. More would repeat the constants more often.
enum { CHUNKS_PER_SIZE = 16, CHUNKS_PER_AGE = 8, SMALLEST_CHUNK = 12 << 10 };
// In one round, since samples wait meanwhile.
enum { MOST_BYTES_MOVED = 32 << 20 };
// Surveys take a share of one core that is no more than one in this many.
enum { SURVEY_THRIFT = 100 };

static const uint64_t shortest_pause_ns = 20 * NS_PER_MS;   // between surveys
static const uint64_t longest_wait_ns = 60 * NS_PER_SECOND; // for another process

typedef struct {
    Bytes spans; // of all chunks but the gaps
    uint64_t total_size, writer_count;
} Survey;

static void survey_chunks(Survey *survey, int fd) {
    for (ChunkSpan span = {0}; next_chunk(fd, &span);) {
        survey->total_size += span.size;
        if (!span.is_gap) put_bytes(&survey->spans, &span, sizeof span);
    }
}

static int open_recording(int folder, const char *name) {
    return openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static void survey_file(int folder, const char *name, void *context) {
    Survey *survey = context;
    int fd = open_recording(folder, name);
    if (fd < 0) return;
    survey->writer_count += are_bytes_locked(fd, WRITER_BYTE, 1);
    survey_chunks(survey, fd);
    close(fd);
}

static uint64_t size_from(const Survey *survey, uint64_t cutoff_ticks) {
    const ChunkSpan *spans = (const ChunkSpan *)survey->spans.data;
    uint64_t size = 0;
    for (size_t index = 0; index < survey->spans.size / sizeof *spans; index++)
        if (spans[index].end_ticks >= cutoff_ticks) size += spans[index].size;
    return size;
}

// The earliest that leaves no more than `size`.
static uint64_t cutoff_for(const Survey *survey, uint64_t size) {
    uint64_t low = 0, high = now_ns();
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (size_from(survey, middle) > size)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint64_t later(uint64_t one, uint64_t other) {
    return one > other ? one : other;
}

static uint64_t less_by(uint64_t amount, uint64_t part) {
    return amount > part ? amount - part : 0;
}

static uint64_t age_cutoff(const Options *options) {
    return options->max_age_ns ? less_by(now_ns(), options->max_age_ns) : 0;
}

// Well below the limit, so that chunks are not moved again at once.
static uint64_t size_after_trimming(const Options *options, uint64_t coming) {
    return less_by(options->max_size / 4 * 3, coming);
}

static void trim_if_ended(int folder, const char *name, void *context) {
    uint64_t cutoff_ticks = *(const uint64_t *)context;
    int fd = open_recording(folder, name);
    if (fd < 0) return;
    ChunkSpan span = {0};
    struct stat status;
    if (!next_chunk(fd, &span)) {
        // Its writer may be about to lock it, or was killed before it wrote.
        bool is_stale = fstat(fd, &status) == 0 &&
                        from_timespec(status.st_mtim) + longest_wait_ns < clock_ns(CLOCK_REALTIME);
        if (is_stale && folder != AT_FDCWD && !are_bytes_locked(fd, WRITER_BYTE, 1))
            unlinkat(folder, name, 0);
    } else if ((span.is_gap || span.end_ticks < cutoff_ticks) &&
               lock_bytes(fd, F_WRLCK, WRITER_BYTE, 2)) {
        while (next_chunk(fd, &span)) continue;
        // FILE itself stays, however little is left of it.
        if (span.end_ticks < cutoff_ticks && folder != AT_FDCWD)
            unlinkat(folder, name, 0);
        else
            compact(fd, cutoff_ticks, &(int64_t){MOST_BYTES_MOVED}, NULL);
    }
    close(fd);
}

static void each_recording(const Options *options, void (*visit)(int, const char *, void *),
                           void *context) {
    visit(AT_FDCWD, options->file, context);
    each_run_file(run_folder(), ".jfr", visit, context);
}

static void survey_run(const Options *options, Ledger *ledger, uint64_t coming) {
    uint64_t started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    Survey survey = {0};
    each_recording(options, survey_file, &survey);
    ledger->writer_count = survey.writer_count;
    ledger->cutoff_ticks = later(ledger->cutoff_ticks, age_cutoff(options));
    // Other writers go on writing until they learn of it.
    if (options->max_size && survey.total_size + coming > options->max_size / 8 * 7)
        ledger->cutoff_ticks =
            later(ledger->cutoff_ticks, cutoff_for(&survey, size_after_trimming(options, coming)));
    bytes_free(&survey.spans);
    if (ledger->cutoff_ticks) each_recording(options, trim_if_ended, &ledger->cutoff_ticks);
    uint64_t cost_ns = ledger->survey_cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns;
    ledger->next_survey_ticks = now_ns() + later(shortest_pause_ns, SURVEY_THRIFT * cost_ns);
}

// One that takes long is left to a writer that nobody waits for, if there is any.
static bool is_survey_due(const Ledger *ledger, bool is_hurried) {
    bool leaves_it = is_hurried && ledger->survey_cost_ns > 2 * NS_PER_MS;
    return now_ns() >= ledger->next_survey_ticks + (leaves_it ? NS_PER_SECOND / 2 : 0);
}

// A process that has changed its user or root can no longer look into the folder.
static Ledger agree(const Options *options, uint64_t coming, bool is_hurried) {
    Ledger ledger;
    run_read_ledger(&ledger);
    if (!is_survey_due(&ledger, is_hurried) || !run_is_reachable() || !run_take_ledger())
        return ledger;
    run_read_ledger(&ledger);
    if (is_survey_due(&ledger, is_hurried)) survey_run(options, &ledger, coming);
    run_store_ledger(&ledger);
    return ledger;
}

static uint64_t file_size(const ChunkFile *file) {
    return file->start + file->size;
}

// Whatever the others have agreed on, one file alone must not pass the limit.
static int trim_own(ChunkFile *file, int fd, const Options *options, uint64_t cutoff_ticks,
                    uint64_t coming) {
    int64_t allowance = MOST_BYTES_MOVED;
    int error = compact(fd, cutoff_ticks, &allowance, file);
    for (ChunkSpan oldest = {0}; !error && options->max_size && allowance > 0 &&
                                 file_size(file) + coming > options->max_size;) {
        if (!next_chunk(fd, &oldest) || oldest.start == file->start) break;
        if (oldest.is_gap) continue;
        error = compact(fd, oldest.end_ticks + 1, &allowance, file);
        oldest = (ChunkSpan){0};
    }
    return error;
}

static void choose_chunk_size(Recording *recording, const Options *options, const Ledger *ledger) {
    uint64_t share = options->max_size / CHUNKS_PER_SIZE / later(ledger->writer_count, 1);
    if (options->max_size && share < options->chunk_size)
        recording->subject.chunk_size = later(share, SMALLEST_CHUNK);
}

int retention_make_room(Recording *recording, int fd, const Options *options, bool is_hurried) {
    if (!options->max_age_ns && !options->max_size) return 0;
    ChunkFile *file = &recording->file;
    uint64_t coming = recording_size_of_news(recording);
    Ledger ledger = agree(options, coming, is_hurried);
    uint64_t cutoff_ticks = later(ledger.cutoff_ticks, age_cutoff(options));
    choose_chunk_size(recording, options, &ledger);
    if (!file->size) return 0;

    // Only whole chunks can go, and the last never does.
    bool is_old =
        options->max_age_ns && now_ns() - file->start_ticks > options->max_age_ns / CHUNKS_PER_AGE;
    if (is_old || file->start_ticks < cutoff_ticks) recording_end_chunk(recording);
    if (file->start_ticks < cutoff_ticks) recording_open_chunk(recording);

    // A dump is reading the file; unless it is stuck, that can be waited for.
    static uint64_t unhindered_ns;
    if (!are_bytes_locked(fd, LAYOUT_BYTE, 1) || !unhindered_ns) unhindered_ns = now_ns();
    bool is_locked = lock_bytes(fd, F_WRLCK, LAYOUT_BYTE, 1);
    if (!is_locked && errno == EAGAIN && now_ns() - unhindered_ns < longest_wait_ns) return 0;
    int error = trim_own(file, fd, options, cutoff_ticks, coming);
    lock_bytes(fd, F_UNLCK, LAYOUT_BYTE, 1);
    return error;
}

#endif
