// A library, built under several NAMEs of one length so that all are laid out alike.
#define main unused_main
#include "scenario.h"

// Symbol names alone do not change a build id.
#define TEXT(name) #name
#define TEXT_OF(macro) TEXT(macro)
const char plugin_name[] = TEXT_OF(NAME);

FRAME static void NAME(double ms) {
    burn(ms);
}

void plugin_work(double ms) {
    NAME(ms);
}

#ifdef WORKS_AT_LOAD
__attribute__((constructor)) static void work_at_load(void) {
    plugin_work(300);
}
#endif

#ifdef STARTS_THREAD
static void *work_in_thread(void *unused) {
    plugin_work(100);
    return unused;
}

__attribute__((constructor)) static void start_blocked_thread(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    run_thread(work_in_thread, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
#endif
