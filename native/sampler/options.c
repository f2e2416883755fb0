#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/options.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "sampler/amounts.h"
#include "sampler/kernel.h"

typedef struct {
    const char *name;
    size_t offset;
    AmountKind kind;
    const char *preset, *least, *most; // null for zero, and for no limit
} Number;

static const Number numbers[] = {
    {"interval", offsetof(Options, interval_ns), AMOUNT_TIME, "10ms", "10us", "1h"},
    {"duration", offsetof(Options, duration_ns), AMOUNT_TIME, NULL, "10ms", "3650d"},
    {"depth", offsetof(Options, depth), AMOUNT_COUNT, "2048", "1", "65536"},
    {"max-age", offsetof(Options, max_age_ns), AMOUNT_TIME, NULL, "1s", "3650d"},
    {"max-size", offsetof(Options, max_size), AMOUNT_SIZE, NULL, "64kB", "1000GB"},
    {"children", offsetof(Options, follows_children), AMOUNT_YES_OR_NO, NULL, NULL, NULL},
    {"locals", offsetof(Options, wants_locals), AMOUNT_YES_OR_NO, NULL, NULL, NULL},
    {"chunk", offsetof(Options, chunk_size), AMOUNT_SIZE, "16m", "1", "1g"},
    {"until", offsetof(Options, until_ns), AMOUNT_COUNT, "18446744073709551615", NULL, NULL},
    {"run", offsetof(Options, run), AMOUNT_COUNT, NULL, NULL, NULL},
};

static uint64_t *field(const Options *options, const Number *number) {
    return (uint64_t *)((char *)options + number->offset);
}

static uint64_t amount_or(const char *text, AmountKind kind, uint64_t otherwise) {
    uint64_t amount;
    return text && amount_parse(text, kind, &amount) ? amount : otherwise;
}

static bool parse_number(const Number *number, const char *text, uint64_t *value,
                         Failure *failure) {
    AmountKind kind = number->kind;
    if (amount_parse(text, kind, value) && *value >= amount_or(number->least, kind, 0) &&
        *value <= amount_or(number->most, kind, UINT64_MAX))
        return true;
    if (!number->least)
        return fail(failure, EINVAL, "%s must be %s, not '%s'", number->name, amount_form(kind),
                    text);
    return fail(failure, EINVAL, "%s must be %s, from %s to %s, not '%s'", number->name,
                amount_form(kind), number->least, number->most, text);
}

static Number interval_of(const char *event) {
    static const Number intervals[] = {
        {"cpu", 0, AMOUNT_TIME, NULL, "10us", "1h"},
        {"wall", 0, AMOUNT_TIME, NULL, "10us", "1h"},
        {"cpu-clock", 0, AMOUNT_TIME, NULL, "10us", "1h"},
        {"task-clock", 0, AMOUNT_TIME, NULL, "10us", "1h"},
        {"lock", 0, AMOUNT_TIME, NULL, "0", "1h"},
        {"nativelock", 0, AMOUNT_TIME, NULL, "0", "1h"},
        {"alloc", 0, AMOUNT_SIZE, NULL, "0", "1024g"},
        {"nativemem", 0, AMOUNT_SIZE, NULL, "0", "1024g"},
    };
    for (const Number *each = intervals; each < intervals + LENGTH(intervals); each++)
        if (strcmp(each->name, event) == 0) return *each;
    return (Number){event, 0, AMOUNT_COUNT, NULL, "1", "1000g"};
}

// Returns what follows the first `=`, or null, and ends `item` there.
static char *split(char *item) {
    char *value = strchr(item, '=');
    if (value) *value++ = 0;
    return value;
}

static bool add_event(Options *options, const char *name, const char *interval, Failure *failure) {
    EventRequest event = {0};
    if (!*name || strlen(name) >= sizeof event.name)
        return fail(failure, EINVAL, "'%s' is not the name of an event", name);
    memcpy(event.name, name, strlen(name));
    Number number = interval_of(name);
    if (interval && !parse_number(&number, interval, &event.interval, failure)) return false;
    if (interval && !event.interval) event.interval = 1; // zero asks for every one

    size_t index = 0;
    while (index < options->event_count && strcmp(options->events[index].name, name) != 0) index++;
    if (index == MOST_EVENTS)
        return fail(failure, EINVAL, "there can be at most %d events", MOST_EVENTS);
    options->events[index] = event;
    options->event_count += index == options->event_count;
    return true;
}

static bool add_trace(Options *options, const char *text, Failure *failure) {
    static const Number threshold = {"a trace's threshold", 0, AMOUNT_TIME, NULL, "0", "24h"};
    if (options->trace_count == MOST_TRACES)
        return fail(failure, EINVAL, "at most %d patterns can be traced", MOST_TRACES);
    TraceRequest *trace = &options->traces[options->trace_count++];
    size_t length = strcspn(text, ":");
    if (!length || length >= sizeof trace->pattern)
        return fail(failure, EINVAL, "trace= needs a pattern of 1 to %zu bytes",
                    sizeof trace->pattern - 1);
    memcpy(trace->pattern, text, length);
    return !text[length] ||
           parse_number(&threshold, text + length + 1, &trace->threshold_ns, failure);
}

static bool set_file(Options *options, const char *path, Failure *failure) {
    if (!*path) return fail(failure, EINVAL, "file= needs a path");
    if (strlen(path) >= sizeof options->file)
        return fail(failure, ENAMETOOLONG, "the path of the file is too long");
    memcpy(options->file, path, strlen(path) + 1);
    return true;
}

// Only those that mean nothing to the kernel or to libc.
static bool set_signal(Options *options, const char *text, Failure *failure) {
    static const struct {
        const char *name;
        uint64_t number;
    } known[] = {{"URG", SIGURG},       {"WINCH", SIGWINCH}, {"PROF", SIGPROF},
                 {"VTALRM", SIGVTALRM}, {"USR1", SIGUSR1},   {"USR2", SIGUSR2}};
    const char *name = strncmp(text, "SIG", 3) == 0 ? text + 3 : text;
    uint64_t number = amount_or(text, AMOUNT_COUNT, 0);
    options->signal = number >= (uint64_t)SIGRTMIN && number <= (uint64_t)SIGRTMAX ? number : 0;
    for (size_t index = 0; index < LENGTH(known); index++)
        if (known[index].number == number || strcmp(known[index].name, name) == 0)
            options->signal = known[index].number;
    return options->signal ||
           fail(failure, EINVAL,
                "signal must be URG, WINCH, PROF, VTALRM, USR1, USR2 or from %d to %d, not '%s'",
                SIGRTMIN, SIGRTMAX, text);
}

static bool parse_item(Options *options, char *name, bool *is_among_events, Failure *failure) {
    char *value = split(name), nothing[] = "";
    bool may_be_event = *is_among_events;
    *is_among_events = false;
    for (const Number *number = numbers; number < numbers + LENGTH(numbers); number++)
        if (strcmp(name, number->name) == 0)
            return parse_number(number, value ? value : "", field(options, number), failure);
    if (strcmp(name, "file") == 0) return set_file(options, value ? value : "", failure);
    if (strcmp(name, "signal") == 0) return set_signal(options, value ? value : "", failure);
    if (strcmp(name, "trace") == 0) return add_trace(options, value ? value : "", failure);
    if (strcmp(name, "event") == 0) {
        name = value ? value : nothing;
        value = split(name);
    } else if (!may_be_event) {
        return fail(
            failure, EINVAL,
            "there is no option '%s': they are file, event, interval, duration, depth, "
            "max-age, max-size, children, signal, trace and locals, and a comma in a path is "
            "written twice",
            name);
    }
    *is_among_events = true;
    return add_event(options, name, value, failure);
}

// Returns the text after the item, or null if that does not fit.
static const char *copy_item(const char *text, char *item, size_t capacity) {
    bool is_path = strncmp(text, "file=", strlen("file=")) == 0;
    for (; *text && --capacity; text++) {
        if (*text == ',' && (*++text != ',' || !is_path)) break;
        *item++ = *text;
    }
    *item = 0;
    return capacity ? text : NULL;
}

bool options_parse(Options *options, const char *text, bool follows_children, Failure *failure) {
    *options = (Options){.file = "rec.jfr"};
    for (const Number *number = numbers; number < numbers + LENGTH(numbers); number++)
        *field(options, number) = amount_or(number->preset, number->kind, 0);
    options->follows_children = follows_children;
    bool is_among_events = false;
    while (text && *(text += strspn(text, ", "))) {
        char item[PATH_MAX];
        if (!(text = copy_item(text, item, sizeof item)))
            return fail(failure, EINVAL, "the option '%.20s...' is too long", item);
        if (!parse_item(options, item, &is_among_events, failure)) return false;
    }
    return options->event_count || add_event(options, "cpu", NULL, failure);
}

// `%p` is the pid, and `%%` a percent sign. False if it does not fit.
static bool append_expanded(char path[PATH_MAX], const char *pattern) {
    enum { LONGEST_PID = 12 };
    char *end = path + strlen(path);
    for (; *pattern && end + LONGEST_PID < path + PATH_MAX; pattern++) {
        if (pattern[0] == '%' && pattern[1] == 'p') {
            end += snprintf(end, LONGEST_PID, "%d", getpid());
            pattern++;
        } else {
            pattern += pattern[0] == '%' && pattern[1] == '%';
            *end++ = *pattern;
        }
    }
    *end = 0;
    return !*pattern;
}

static bool settle_path(Options *options, Failure *failure) {
    char path[PATH_MAX] = "", real[PATH_MAX];
    if (options->file[0] != '/') {
        if (!getcwd(path, sizeof path - 1))
            return fail(failure, errno, "cannot write %s: %s", options->file, strerror(errno));
        if (path[1]) memcpy(path + strlen(path), "/", sizeof "/");
    }
    if (!append_expanded(path, options->file))
        return fail(failure, ENAMETOOLONG, "the path of the file is too long");
    struct stat status;
    if (path[strlen(path) - 1] == '/' || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return fail(failure, EINVAL, "cannot write %s: a recording must be a regular file", path);
    return set_file(options, realpath(path, real) ? real : path, failure);
}

bool options_settle(Options *options, Failure *failure) {
    options->run = clock_ns(CLOCK_REALTIME) | 1;
    if (options->duration_ns) options->until_ns = now_ns() + options->duration_ns;
    return settle_path(options, failure);
}

void options_format(const Options *options, char text[OPTIONS_TEXT_SIZE]) {
    for (size_t index = 0; index < options->event_count; index++) {
        const EventRequest *event = &options->events[index];
        text += sprintf(text, event->interval ? "event=%s=%" PRIu64 "," : "event=%s,", event->name,
                        event->interval);
    }
    for (size_t index = 0; index < options->trace_count; index++)
        text += sprintf(text, "trace=%s:%" PRIu64 ",", options->traces[index].pattern,
                        options->traces[index].threshold_ns);
    for (const Number *number = numbers; number < numbers + LENGTH(numbers); number++)
        if (*field(options, number) || !number->least)
            text += sprintf(text, "%s=%" PRIu64 ",", number->name, *field(options, number));
    if (options->signal) text += sprintf(text, "signal=%" PRIu64 ",", options->signal);
    text = stpcpy(text, "file=");
    for (const char *each = options->file; *each; *text++ = *each++)
        if (*each == ',') *text++ = ',';
    *text = 0;
}

#endif
