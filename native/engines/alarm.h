// An alarm has the kernel signal a thread each time that thread has
// used up another interval of something.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Its state for one thread.
typedef struct {
    int handle; // negative while it is not armed
    uint64_t interval;
    uint64_t origin;    // the thread's usage when it was armed
    uint64_t first_due; // the usage at which its first sample is due
} Alarm;

typedef struct {
    pid_t tid;
    uint32_t slot; // comes back with each signal; below 2^16
    int signal;
    uint64_t interval;
    uint64_t random;
} AlarmRequest;

typedef struct {
    uint32_t slot;
    int handle;
    uint64_t intervals; // since the previous signal
} Expiry;

typedef struct {
    const char *event, *name;
    // Fills in the alarm even if it fails, so that what is missed can be counted.
    void (*arm)(Alarm *alarm, const AlarmRequest *request);
    void (*disarm)(Alarm *alarm);
    // False if the signal is not from this engine. The only member that may run in a handler.
    bool (*identify)(const siginfo_t *info, Expiry *expiry);
    // What a thread has used so far; zero once it is gone.
    uint64_t (*usage)(pid_t tid);
    // How many samples should have arrived at this usage.
    uint64_t (*due)(const Alarm *alarm, uint64_t usage);
} AlarmSource;

extern const AlarmSource cpu_timer_source;
