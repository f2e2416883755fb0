#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/thread_states.h"

#include <pthread.h>

#include "runtimes/cpython/calls.h"
#include "sampler/kernel.h"

enum { WORD = sizeof(uintptr_t), MOST_STEPS = 1 << 15 };

// Where glibc keeps the kernel's id in what a pthread_t points to.
#ifdef __x86_64__
enum { PTHREAD_TID = 720 };
#else
enum { PTHREAD_TID = 26 * WORD };
#endif

// Newer states hold the kernel's id too, but in some releases it is stale after a fork.
static bool is_running_on(const Reader *reader, uintptr_t state, const WalkedThread *thread) {
    uintptr_t id = habitual_word(reader, state + reader->layout->thread_id);
    bool is_its = thread->context ? id == (uintptr_t)pthread_self()
                                  : id && int_at(reader, id + PTHREAD_TID) == thread->tid;
    return is_its && state_has_calls(reader, state);
}

static uintptr_t newest_interpreter(const Reader *reader) {
    return habitual_word(reader,
                         reader->build->runtime.start + reader->layout->runtime_interpreters);
}

static uintptr_t main_interpreter(const Reader *reader) {
    return habitual_word(reader, reader->build->runtime.start +
                                     reader->layout->runtime_interpreters + WORD);
}

static void search(const Reader *reader, const WalkedThread *thread, States *states) {
    const Layout *layout = reader->layout;
    size_t steps = 0;
    for (uintptr_t interpreter = newest_interpreter(reader);
         interpreter && states->count < MOST_STATES && steps++ < MOST_STEPS;
         interpreter = word_at(reader, interpreter + layout->interpreter_next)) {
        uintptr_t state = word_at(reader, interpreter + layout->interpreter_threads);
        while (state && !is_running_on(reader, state, thread))
            state = steps++ < MOST_STEPS ? word_at(reader, state + layout->thread_next) : 0;
        if (state) states->entries[states->count++] = state;
    }
}

void find_states(Reader *reader, const WalkedThread *thread, States *states) {
    uint64_t key = memo_key(MEMO_STATE, reader->build->runtime.start, (uint64_t)thread->tid);
    uintptr_t known = (uintptr_t)memo_get(reader->memo, key);
    if (known && newest_interpreter(reader) == main_interpreter(reader) &&
        is_running_on(reader, known, thread)) {
        *states = (States){1, {known}};
        return;
    }
    states->count = 0;
    search(reader, thread, states);
    if (states->count) memo_put(reader->memo, key, states->entries[states->count - 1]);
}

// `threading._active`, which has each Thread by its id.
static uintptr_t find_threads(Reader *reader) {
    const Layout *layout = reader->layout;
    uintptr_t sys = word_at(reader, main_interpreter(reader) + layout->interpreter_sys);
    uintptr_t module = dict_find(reader, dict_find(reader, sys, "modules"), "threading");
    return dict_find(reader, word_at(reader, module + layout->module_dict), "_active");
}

static TextId read_name(Reader *reader, uintptr_t state, uint64_t now) {
    const Layout *layout = reader->layout;
    uint64_t key = memo_key(MEMO_THREADS, reader->build->runtime.start, now / NS_PER_SECOND);
    uintptr_t threads = (uintptr_t)memo_get(reader->memo, key);
    if (!threads) threads = find_threads(reader);
    memo_put(reader->memo, key, threads);

    uintptr_t thread =
        dict_find_number(reader, threads, word_at(reader, state + layout->thread_id));
    uintptr_t name = thread ? find_attribute(reader, thread, "_name") : 0;
    size_t length = 0;
    if (type_of(reader, name) == reader->build->string_type)
        length = read_string(reader, name, reader->text, TEXT_SIZE);
    else if (!word_at(reader, state + layout->thread_next)) // the oldest
        length = copy_text(reader->text, "MainThread");
    return length ? texts_add(reader->texts, reader->memo, reader->text, length + 1) : 0;
}

typedef struct {
    TextId text;
    uint32_t age_ms;
} KnownName;

static uint64_t name_key(pid_t tid) {
    return memo_key(MEMO_THREAD_NAME, (uint64_t)tid, 0);
}

// An old one may be that of an earlier thread with the same id.
static KnownName recall_name(const Memo *memo, pid_t tid, uint64_t now) {
    enum { OLDEST_MS = 1000 };
    uint64_t known = memo_get(memo, name_key(tid));
    uint32_t age_ms = (uint32_t)(now / NS_PER_MS - (known >> 32));
    // Another thread may have stored it after `now` was read.
    if (age_ms > UINT32_MAX - OLDEST_MS) age_ms = 0;
    return known && age_ms < OLDEST_MS ? (KnownName){(TextId)known, age_ms}
                                       : (KnownName){0, OLDEST_MS};
}

// A thread can be renamed, so its name is read again after a while. One that has none may be about
// to get it, and is asked sooner: at once if it is blocked, since that walk serves its whole sleep.
// One that is ending has lost it, and keeps the last.
TextId find_thread_name(Reader *reader, pid_t tid, const States *states, bool is_blocked) {
    enum { LIFE_MS = 100 };
    uint32_t nameless_life_ms = is_blocked ? 0 : 2;
    uint64_t now = now_ns();
    KnownName known = recall_name(reader->memo, tid, now);
    if (known.age_ms < (known.text ? LIFE_MS : nameless_life_ms)) return known.text;
    TextId found = read_name(reader, states->entries[states->count - 1], now);
    if (!found && known.text) return known.text;
    memo_put(reader->memo, name_key(tid), now / NS_PER_MS << 32 | found);
    return found;
}

TextId latest_thread_name(const Memo *memo, pid_t tid) {
    return recall_name(memo, tid, now_ns()).text;
}

#endif
