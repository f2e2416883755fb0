// Takes a `Recording` to disk, round by round: joins the run, obeys its orders, keeps the file
// within its limits and makes dumps. It knows neither hooks nor signals, so the samples may be of
// any process. For the writer thread, except where noted.
#pragma once

#include "sampler/options.h"
#include "writer/recording.h"

typedef struct {
    Recording *recording;
    const Options *options;
    bool creates_run;
    bool may_be_part; // it records even if another image has created the file
    // Moves all that has been sampled into the recording.
    void (*gather)(Recording *recording, bool is_ending);
    // Optional. While paused the recording drops samples anyway, but taking them costs time.
    void (*on_pause)(bool is_paused);
} JournalPlan;

typedef enum {
    JOURNAL_GOES_ON,
    JOURNAL_MAY_END,  // with the image, which is about to exec or exit
    JOURNAL_ENDS_RUN, // the same, and no other process will come to join the run
    JOURNAL_STOPS,
    JOURNAL_STOPS_RUN, // the other processes too
} JournalStep;

// Any thread, while there is no writer. `journal_forget` is for a forked child.
void journal_begin(const JournalPlan *plan);
void journal_forget(void);

// Returns when the next round is due, or zero if the recording is over and its files are closed.
uint64_t journal_round(JournalStep step);

// Why the recording could not start, or ended early. Any thread, once it is over.
const Failure *journal_failure(void);

// One other thread at a time. The next round makes the dump, and leaves the outcome in `failure`.
typedef struct {
    const char *path;
    Failure failure;
} DumpRequest;

void journal_ask_for_dump(DumpRequest *request);
bool journal_is_dump_pending(void);
