#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/farewell.h"

#include <errno.h>
#include <string.h>

#include "sampler/journal.h"
#include "sampler/kernel.h"
#include "sampler/session.h"
#include "sampler/writer_thread.h"

// Unlike atexit, it can register a function that belongs to no library. Registered before `main`,
// that runs after the destructors of all of them.
int __cxa_atexit(void (*function)(void *), void *argument, void *library);

static atomic_int reporting_pid;

static void on_process_exit(void *unused) {
    (void)unused;
    session_prepare_exit();
    if (reporting_pid != getpid() || !session_is_here() || writer_thread_is_running()) return;
    if (journal_failure()->code) complain("%s", journal_failure()->message);
}

void farewell_arrange(bool reports_failure) {
    static atomic_bool is_registered;
    reporting_pid = reports_failure ? getpid() : 0;
    if (!atomic_exchange(&is_registered, true)) __cxa_atexit(on_process_exit, NULL, NULL);
}

// A closed pipe or a full file must not get the program a signal.
static void write_quietly(const char *text) {
    sigset_t mask, raised;
    block_all_signals(&mask);
    if (write(STDERR_FILENO, text, strlen(text)) < 0 && (errno == EPIPE || errno == EFBIG)) {
        sigemptyset(&raised);
        sigaddset(&raised, errno == EPIPE ? SIGPIPE : SIGXFSZ);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    change_signal_mask(SIG_SETMASK, &mask, NULL);
}

void complain(const char *format, ...) {
    char message[700], line[720];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    snprintf(line, sizeof line, "jfrtool: %s\n", message);
    write_quietly(line);
}

#endif
