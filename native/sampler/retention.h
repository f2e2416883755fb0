// Flight recording: keeps the files of a whole run within `max-age` and `max-size`.
//
// Every so often one writer, whichever finds it due, surveys the chunks of all files and sets a
// cutoff in the run's ledger. It drops what is older from the files of processes that have ended,
// and each writer does so in its own. For the writer thread.
#pragma once

#include "sampler/options.h"
#include "writer/recording.h"

// Call in each round, before the flush. A round is hurried if the program waits for it.
// Returns zero or an errno.
int retention_make_room(Recording *recording, int fd, const Options *options, bool is_hurried);
