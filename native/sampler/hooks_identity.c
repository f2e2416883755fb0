// Lets the writer follow the program to another user or group; see credentials.h.
#include "sampler/platform.h"
#if HAS_SAMPLER

#include <grp.h>
#include <unistd.h>

#include "sampler/hooks.h"
#include "sampler/session.h"

#define DEFINE_HOOK(name, parameters, ...)                                                         \
    DECLARE_HOOK(name);                                                                            \
    static int hook_##name parameters {                                                            \
        session_share_credentials();                                                               \
        return real_##name(__VA_ARGS__);                                                           \
    }

DEFINE_HOOK(setuid, (uid_t id), id)
DEFINE_HOOK(setgid, (gid_t id), id)
DEFINE_HOOK(seteuid, (uid_t id), id)
DEFINE_HOOK(setegid, (gid_t id), id)
DEFINE_HOOK(setreuid, (uid_t real, uid_t effective), real, effective)
DEFINE_HOOK(setregid, (gid_t real, gid_t effective), real, effective)
DEFINE_HOOK(setresuid, (uid_t real, uid_t effective, uid_t saved), real, effective, saved)
DEFINE_HOOK(setresgid, (gid_t real, gid_t effective, gid_t saved), real, effective, saved)
DEFINE_HOOK(setgroups, (size_t count, const gid_t *groups), count, groups)
DEFINE_HOOK(initgroups, (const char *user, gid_t group), user, group)

static const Hook hooks[] = {
    HOOK(setuid),   HOOK(setgid),    HOOK(seteuid),   HOOK(setegid),   HOOK(setreuid),
    HOOK(setregid), HOOK(setresuid), HOOK(setresgid), HOOK(setgroups), HOOK(initgroups),
};
const HookList identity_hooks = {hooks, LENGTH(hooks)};

#endif
