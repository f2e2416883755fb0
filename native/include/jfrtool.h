/* Records the calling process into a JFR file.
 *
 *     cc -I"$(jfrtool path --include)" program.c "$(jfrtool path)"
 *
 * Or load the library with dlopen. Any thread may call these functions, as often as it likes, but
 * no signal handler may. The first three return zero, or an errno value and then fills in `error`,
 * which may be null. They leave `errno` alone, and print nothing.
 */
#ifndef JFRTOOL_H
#define JFRTOOL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct jfrtool_error {
    char message[512]; /* one line: what failed, and what to do */
} jfrtool_error;

/* Starts to record all threads. `options` is as in JFRTOOL_OPTIONS, such as
 * "event=cpu,interval=5ms,file=rec.jfr"; null means the defaults. Child processes are recorded
 * only with "children=yes". EINVAL for a mistake in the options, EALREADY if this process is being
 * recorded, and EBUSY if another is recording to that file. */
int jfrtool_start(const char *options, jfrtool_error *error);

/* Copies what is kept of this process's recording to `path`, while recording goes on. ESRCH if
 * there is none. */
int jfrtool_dump(const char *path, jfrtool_error *error);

/* Finishes the file, as the end of the process would. ESRCH if nothing was started. Any other
 * error, such as ENOSPC, tells why the recording ended early; it is stopped all the same. */
int jfrtool_stop(jfrtool_error *error);

/* A stretch of one thread's work, which is recorded as a traced call. Its fields are private.
 *
 *     jfrtool_span span = jfrtool_span_begin("checkout");
 *     ...
 *     jfrtool_span_end(span);
 *
 * Spans may nest and overlap, and one that is never ended costs nothing. The name must last until
 * the end. Both functions return at once while nothing records, and cannot fail. */
typedef struct jfrtool_span {
    const char *name;
    uint64_t start;
} jfrtool_span;

jfrtool_span jfrtool_span_begin(const char *name);
void jfrtool_span_end(jfrtool_span span);

#ifdef __cplusplus
}
#endif

#endif
