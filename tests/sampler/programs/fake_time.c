// A library to preload, in the manner of libfaketime: every clock runs twice as fast.
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    if (syscall(SYS_clock_gettime, clock, now) != 0) return -1;
    *now = (struct timespec){2 * now->tv_sec + now->tv_nsec / 500000000,
                             2 * now->tv_nsec % 1000000000};
    return 0;
}
