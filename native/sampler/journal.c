#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/journal.h"

#include <errno.h>
#include <string.h>

#include "sampler/kernel.h"
#include "sampler/output.h"
#include "sampler/retention.h"
#include "sampler/run.h"

// How far behind the file can be, and how long an order or a new thread can go unnoticed.
static const uint64_t usual_round_ns = 500 * NS_PER_MS;
// While a process is young, most of its threads and libraries are new.
static const uint64_t youth_ns = NS_PER_SECOND;

static struct {
    JournalPlan plan;
    uint64_t began_ns;
    bool is_open, has_content;
    Failure failure;
    DumpRequest *_Atomic dump;
} journal;

void journal_begin(const JournalPlan *plan) {
    journal.plan = *plan;
    journal.began_ns = now_ns();
    journal.is_open = journal.has_content = false;
    journal.failure.code = 0;
    journal.dump = NULL;
}

void journal_forget(void) {
    output_close();
    run_leave();
}

static const char *process_name(void) {
    return journal.plan.recording->subject.process_name;
}

static void give_up(const char *what, int error) {
    fail(&journal.failure, error, "the recording of %s %s: %s", process_name(), what,
         strerror(error));
    run_log(journal.failure.message);
    Recording *recording = journal.plan.recording;
    if (recording->file.size)
        recording_give_up(recording, output_descriptor(), journal.failure.message);
    else
        output_delete();
}

static bool open_files(void) {
    const JournalPlan *plan = &journal.plan;
    if (plan->creates_run && !run_create(plan->options, &journal.failure)) return false;
    int error = plan->creates_run ? 0 : run_join(plan->options);
    if (!error) error = output_open(plan->options, plan->may_be_part);
    if (error && error != ECANCELED) give_up("could not be created", error);
    if (error && plan->creates_run) run_remove();
    return journal.is_open = !error;
}

static bool write_out(bool is_ending) {
    Recording *recording = journal.plan.recording;
    size_t size_before = recording->events.size;
    journal.plan.gather(recording, is_ending);
    journal.has_content |= recording->events.size > size_before;
    // Most children of a shell or of make end or exec long before their first sample.
    if (is_ending && output_is_part() && !journal.has_content && !recording_has_news(recording)) {
        output_delete();
        recording_forget_file(recording);
        return true;
    }
    int fd = output_descriptor(), error = fd < 0 ? errno : 0;
    // What was recorded before a pause does not age during it.
    if (!error && !recording->is_paused)
        error = retention_make_room(recording, fd, journal.plan.options,
                                    is_ending || !recording->file.size);
    if (!error && (is_ending || recording_has_news(recording) || !recording->file.size))
        error = recording_flush(recording, fd);
    if (error) give_up("ends early, since it could not be written", error);
    return !error;
}

static void set_paused(bool is_paused) {
    if (is_paused == journal.plan.recording->is_paused) return;
    journal.plan.recording->is_paused = is_paused;
    if (journal.plan.on_pause) journal.plan.on_pause(is_paused);
}

static void make_dump(DumpRequest *request) {
    output_copy(request->path, &request->failure);
    journal.dump = NULL;
}

// Returns whether the recording goes on.
static bool take(JournalStep step) {
    const JournalPlan *plan = &journal.plan;
    Order order = run_read_order();
    DumpRequest *dump = journal.dump;
    bool is_run_over = order == ORDER_STOP || now_ns() >= plan->options->until_ns;
    bool is_orphan = !is_run_over && run_is_abandoned();
    if (is_orphan)
        plan->recording->subject.warn("%s outlived the command, and is recorded only so far",
                                      process_name());
    bool is_over = is_run_over || is_orphan || step >= JOURNAL_STOPS;
    plan->recording->is_awaited = dump || run_has_new_order();
    // What was gathered belongs to the time before the order.
    bool is_written = write_out(is_over || step != JOURNAL_GOES_ON);
    set_paused(order == ORDER_PAUSE);
    if (is_written && dump) make_dump(dump);

    bool ends_run = step == JOURNAL_STOPS_RUN || (plan->creates_run && !is_written);
    if (ends_run && !is_run_over) run_stop_others();
    if (ends_run || is_run_over || step == JOURNAL_ENDS_RUN) run_remove();
    if (is_written && !is_over) run_confirm_order();
    return is_written && !is_over;
}

// A flight recording keeps to its limits only as closely as its writes are small.
static uint64_t next_round_ns(void) {
    const Options *options = journal.plan.options;
    uint64_t now = now_ns();
    bool is_brisk = now - journal.began_ns < youth_ns || options->max_age_ns || options->max_size;
    return now + (is_brisk ? usual_round_ns / 2 : usual_round_ns);
}

uint64_t journal_round(JournalStep step) {
    uint64_t next_ns = next_round_ns(), until_ns = journal.plan.options->until_ns;
    if ((journal.is_open || open_files()) && take(step))
        return next_ns < until_ns ? next_ns : until_ns;
    journal_forget();
    return 0;
}

const Failure *journal_failure(void) {
    return &journal.failure;
}

void journal_ask_for_dump(DumpRequest *request) {
    journal.dump = request;
}

bool journal_is_dump_pending(void) {
    return journal.dump;
}

#endif
