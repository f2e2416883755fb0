#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/ignored_signals.h"

#include "sampler/hooks.h"
#include "sampler/signals.h"

void ignored_signals_reveal(IgnoredSignals *ignored) {
    ignored->count = 0;
    for (int number = 1; number < _NSIG && ignored->count < LENGTH(ignored->signals); number++) {
        if (!signals_is_borrowed(number)) continue;
        struct sigaction own = {0}, *handler = &ignored->signals[ignored->count].handler;
        signals_set_action(number, NULL, &own);
        // After vfork, the child may have set an action that nothing here knows of.
        if (own.sa_handler != SIG_IGN || real_sigaction(number, NULL, handler) != 0 ||
            handler->sa_handler == SIG_DFL || handler->sa_handler == SIG_IGN)
            continue;
        real_sigaction(number, &own, NULL);
        ignored->signals[ignored->count++].number = number;
    }
}

void ignored_signals_hide(const IgnoredSignals *ignored) {
    for (size_t index = 0; index < ignored->count; index++)
        real_sigaction(ignored->signals[index].number, &ignored->signals[index].handler, NULL);
}

#endif
