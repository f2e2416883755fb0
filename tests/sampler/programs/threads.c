#include "scenario.h"

#include <limits.h>
#include <sys/prctl.h>
#include <threads.h>

BURNER(sixty)
BURNER(thirty)
BURNER(ten)
BURNER(work)

static _Atomic long divided_us;

static void *divide_time(void *rounds) {
    for (intptr_t round = 0; round < (intptr_t)rounds; round++) {
        sixty(222);
        thirty(111);
        ten(37);
    }
    divided_us += (long)(cpu_ms() * 1000);
    return NULL;
}

// Prints the CPU time used, in ms. The process's would include the sampler's own thread.
SCENARIO(shares) {
    void *rounds = (void *)atol(arguments[0]);
    pthread_t first = start_thread(divide_time, rounds), second = start_thread(divide_time, rounds);
    divide_time(rounds);
    CHECK(pthread_join(first, NULL) == 0 && pthread_join(second, NULL) == 0);
    printf("%f\n", (double)divided_us / 1000);
}

static void *work_for(void *ms) {
    work((double)(intptr_t)ms);
    return NULL;
}

// Counts turns, since a thread that keeps reading its clock is scheduled differently.
static void *work_briefly(void *used_ms) {
    spin(3000000);
    *(double *)used_ms += cpu_ms();
    return NULL;
}

// Prints the CPU time that the threads used, in ms.
SCENARIO(short_threads) {
    double used_ms = 0;
    while (used_ms < atof(arguments[0])) run_thread(work_briefly, &used_ms);
    printf("%f\n", used_ms);
}

SCENARIO(many_threads) {
    pthread_t threads[300];
    for (int each = 0; each < 300; each++) threads[each] = start_thread(work_for, (void *)5);
    for (int each = 0; each < 300; each++) CHECK(pthread_join(threads[each], NULL) == 0);
}

static int work_in_c11(void *unused) {
    (void)unused;
    work(300);
    return 42;
}

SCENARIO(c11_thread) {
    thrd_t thread;
    int result;
    CHECK(thrd_create(&thread, work_in_c11, NULL) == thrd_success);
    CHECK(thrd_join(thread, &result) == thrd_success && result == 42);
}

static volatile sig_atomic_t is_notified;

static void on_notification(union sigval unused) {
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    work(1500);
    is_notified = 1;
}

// libc starts this thread by itself, past any hook.
SCENARIO(unhooked_thread) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD};
    event.sigev_notify_function = on_notification;
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0);
    while (!is_notified) usleep(10000);
}

SCENARIO(renamed) {
    prctl(PR_SET_NAME, "before");
    sixty(200);
    prctl(PR_SET_NAME, "after");
    thirty(200);
}

static void *outlive_main(void *unused) {
    work(300);
    printf("flushed at exit");
    return unused;
}

SCENARIO(main_thread_exits) {
    start_thread(outlive_main, NULL);
    pthread_exit(NULL);
}

#ifdef THREAD_LOCAL_SIZE
_Thread_local char thread_local_bytes[THREAD_LOCAL_SIZE];
#endif

enum { LENT_SIZE = 4096 };
static char *_Atomic lent;

static void *lend_stack(void *unused) {
    char bytes[LENT_SIZE];
    lent = memset(bytes, 'x', sizeof bytes);
    for (;;) pause();
    return unused;
}

SCENARIO(reads_another_stack_after_fork) {
    start_thread(lend_stack, NULL);
    while (!lent) usleep(1000);
    pid_t pid = fork();
    if (pid) return await_success(pid);
    work(300);
    for (int at = 0; at < LENT_SIZE; at++) CHECK(lent[at] == 'x');
}

FRAME static void work_near(char *limit) {
    volatile char filler[128];
    filler[0] = 0;
    if ((char *)filler > limit)
        work_near(limit);
    else
        spin(600000000);
    filler[1] = filler[0];
}

// Leaves too little of the stack that was asked for to hold a signal frame.
static void *fill_stack(void *unused) {
    work_near((char *)pthread_self() - PTHREAD_STACK_MIN + 3000);
    return unused;
}

SCENARIO(tiny_stack) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, fill_stack, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

static void *spin_until_cancelled(void *unused) {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;) spin(1000);
    return unused;
}

SCENARIO(cancelled_threads) {
    for (int round = 0; round < 50; round++) {
        pthread_t thread = start_thread(spin_until_cancelled, NULL);
        work(6);
        void *result;
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        CHECK(result == PTHREAD_CANCELED);
    }
}

// Says the time and the CPU time used, in ms, until it is killed.
SCENARIO(until_killed) {
    for (;;) {
        sixty(7);
        thirty(3);
        dprintf(1, "%f %f\n", clock_ms(CLOCK_REALTIME), cpu_ms());
    }
}
