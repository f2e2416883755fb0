#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/tracing/monitoring.h"

#include "runtimes/cpython/tracing/open_calls.h"
#include "sampler/kernel.h"
#include "sampler/shortfalls.h"

enum { NO_TOOL = -1 };
// The first three are watched everywhere, since the last two of them cannot be set for one
// function.
enum { START, THROW, UNWIND, RESUME, YIELD, RETURN, EVENT_COUNT };

static struct {
    Object *module, *disable, *none; // never released
    Object *use_tool_id;             // the real one
    // Weak references to the code that has events of its own. They are by address, so that new code
    // takes the place of what has been freed.
    Object *watched;
    Object *callbacks[EVENT_COUNT];
    long events[EVENT_COUNT];
    atomic_int tool;
} state = {.tool = NO_TOOL};

// Of a call whose result is of no use.
static bool succeeds(Object *result) {
    if (!result) python.clear_error();
    python.release(result);
    return result;
}

static Object *answer(Object *object) {
    python.acquire(object);
    return object;
}

static long events_from(size_t first, size_t end) {
    long events = 0;
    while (first < end) events |= state.events[first++];
    return events;
}

static void set_own_events(int tool, Object *code, long events) {
    succeeds(python.call_method(state.module, "set_local_events", "iOl", tool, code, events));
}

static void watch_code(Object *code, Function *function) {
    // Without the GIL several threads may do this, since none must go on before it is done.
    if (function->is_watched) return;
    Object *address = python.build("l", (long)code);
    Object *reference = address ? python.new_weak_reference(code, NULL) : NULL;
    if (!reference || python.set_item(state.watched, address, reference) != 0) python.clear_error();
    python.release(reference);
    python.release(address);
    set_own_events(state.tool, code, events_from(RESUME, EVENT_COUNT));
    function->is_watched = true;
}

static Object *on_start(Object *self, Object *const *arguments, ssize_t count) {
    (void)self;
    if (!tracing_has_patterns()) {
        monitoring_remove();
        return answer(state.none);
    }
    uintptr_t frame = current_frame();
    const Function *function = count && frame ? function_of(frame) : NULL;
    if (!function) return answer(state.disable);
    watch_code(arguments[0], (Function *)function);
    open_calls_remove(open_calls_find(frame));
    OpenCall *call = open_calls_add(frame);
    if (call) call->timing.start_ns = now_ns();
    return answer(state.none);
}

// The arguments of every event begin with the code.
static OpenCall *running_call(Object *const *arguments, ssize_t count) {
    return count && known_function(arguments[0]) ? open_calls_find(current_frame()) : NULL;
}

static void finish(OpenCall *call, Object *code, const Ending *ending) {
    const Function *function = known_function(code);
    if (function && call->run == tracing_run()) function_report(function, &call->timing, ending);
    open_calls_remove(call);
}

static Object *on_resume(Object *self, Object *const *arguments, ssize_t count) {
    (void)self;
    OpenCall *call = running_call(arguments, count);
    if (call) timing_resume(&call->timing);
    return answer(state.none);
}

// `self` is the address of the frame.
static Object *on_generator_freed(Object *self, Object *const *arguments, ssize_t count) {
    OpenCall *call = open_calls_find((uintptr_t)python.to_long(self));
    if (call && count && call->watch == arguments[0]) {
        uint64_t end_ns = call->timing.yield_ns ? call->timing.yield_ns : now_ns();
        finish(call, call->code, &(Ending){.end_ns = end_ns, .is_abandoned = true});
    }
    return answer(state.none);
}

// A generator with nothing to clean up is closed without any event.
static void watch_generator(OpenCall *call, Object *code) {
    static const Builtin builtin = {"on_generator_freed", on_generator_freed, FAST_CALL, NULL};
    Object *frame = python.current_frame_object();
    Object *generator = frame ? python.generator_of(frame) : NULL;
    Object *address = generator ? python.build("l", (long)call->frame) : NULL;
    Object *callback = address ? python.new_builtin(&builtin, address, NULL) : NULL;
    call->watch = callback ? python.new_weak_reference(generator, callback) : NULL;
    call->code = answer(code);
    if (!call->watch) python.clear_error();
    python.release(callback);
    python.release(address);
    python.release(generator);
}

static Object *on_yield(Object *self, Object *const *arguments, ssize_t count) {
    (void)self;
    OpenCall *call = running_call(arguments, count);
    if (call && !call->code) watch_generator(call, arguments[0]);
    if (call) call->timing.yield_ns = now_ns();
    return answer(state.none);
}

static Object *on_end(Object *const *arguments, ssize_t count, const Object *exception) {
    OpenCall *call = running_call(arguments, count);
    if (call) {
        Ending ending = {.end_ns = now_ns(), .frame = call->frame, .is_on_stack = true};
        if (exception)
            ending.exception_type = own_word((uintptr_t)exception + python.layout->object_type);
        finish(call, arguments[0], &ending);
    }
    return answer(state.none);
}

static Object *on_return(Object *self, Object *const *arguments, ssize_t count) {
    (void)self;
    return on_end(arguments, count, NULL);
}

static Object *on_unwind(Object *self, Object *const *arguments, ssize_t count) {
    (void)self;
    if (!tracing_has_patterns()) monitoring_remove();
    return on_end(arguments, count, count > 2 ? arguments[2] : NULL);
}

static const Builtin callbacks[EVENT_COUNT] = {
    [START] = {"PY_START", on_start, FAST_CALL, NULL},
    [THROW] = {"PY_THROW", on_resume, FAST_CALL, NULL},
    [UNWIND] = {"PY_UNWIND", on_unwind, FAST_CALL, NULL},
    [RESUME] = {"PY_RESUME", on_resume, FAST_CALL, NULL},
    [YIELD] = {"PY_YIELD", on_yield, FAST_CALL, NULL},
    [RETURN] = {"PY_RETURN", on_return, FAST_CALL, NULL},
};

static void set_all_events(int tool, bool is_on) {
    for (size_t event = 0; event < EVENT_COUNT; event++) {
        succeeds(python.call_method(state.module, "register_callback", "ilO", tool,
                                    state.events[event],
                                    is_on ? state.callbacks[event] : state.none));
    }
    Object *references = python.values_of(state.watched);
    for (Object *reference; references && (reference = python.call_method(references, "pop", NULL));
         python.release(reference)) {
        Object *code = python.call(reference, NULL, 0, NULL);
        bool is_wanted = is_on && code && code != state.none && known_function(code);
        if (code && code != state.none)
            set_own_events(tool, code, is_wanted ? events_from(RESUME, EVENT_COUNT) : 0);
        succeeds(code);
    }
    python.clear_error();
    python.release(references);
    succeeds(python.call_method(state.module, "set_events", "il", tool,
                                is_on ? events_from(START, RESUME) : 0));
}

// The two ids that have no customary use come first.
static void take_tool(long avoided) {
    static const int tools[] = {4, 3, 5, 2};
    for (size_t index = 0; index < LENGTH(tools); index++) {
        if (tools[index] == avoided || !succeeds(python.call_method(state.use_tool_id, "__call__",
                                                                    "is", tools[index], "jfrtool")))
            continue;
        state.tool = tools[index];
        set_all_events(tools[index], true);
        return;
    }
    add_warning("Python calls are not traced: sys.monitoring has no tool id left");
}

static bool give_tool_back(void) {
    int tool = atomic_exchange(&state.tool, NO_TOOL);
    if (tool == NO_TOOL) return false;
    set_all_events(tool, false);
    succeeds(python.call_method(state.module, "free_tool_id", "i", tool));
    // Or else the id's next owner, or the next recording, would miss what this one had no use for.
    succeeds(python.call_method(state.module, "restart_events", NULL));
    return true;
}

// The program can take or free any id that it could have. `self` is the real function.
static Object *make_way(Object *self, Object *const *arguments, ssize_t count) {
    long wanted = count ? python.to_long(arguments[0]) : NO_TOOL;
    python.clear_error();
    bool must_move = wanted == state.tool && give_tool_back();
    if (must_move) take_tool(wanted);
    return python.call(self, arguments, (size_t)count, NULL);
}

// The last is new in 3.14.
static void make_way_in(Object *module) {
    static const Builtin wrappers[] = {{"use_tool_id", make_way, FAST_CALL, NULL},
                                       {"free_tool_id", make_way, FAST_CALL, NULL},
                                       {"clear_tool_id", make_way, FAST_CALL, NULL}};
    for (size_t index = 0; index < LENGTH(wrappers); index++) {
        Object *real = python.get_attribute(module, wrappers[index].name);
        Object *wrapper = real ? python.new_builtin(&wrappers[index], real, NULL) : NULL;
        if (!wrapper || python.set_attribute(module, wrappers[index].name, wrapper) != 0)
            python.clear_error();
        python.release(wrapper);
        python.release(real);
    }
}

static bool find_module(void) {
    Object *module = python.get_from_sys("monitoring");
    Object *events = module ? python.get_attribute(module, "events") : NULL;
    bool is_whole = events;
    for (size_t event = 0; is_whole && event < EVENT_COUNT; event++) {
        Object *number = python.get_attribute(events, callbacks[event].name);
        state.events[event] = number ? python.to_long(number) : 0;
        is_whole = succeeds(number) &&
                   (state.callbacks[event] = python.new_builtin(&callbacks[event], NULL, NULL));
    }
    python.release(events);
    is_whole = is_whole && (state.none = python.build("")) &&
               (state.watched = python.build("{}")) &&
               (state.disable = python.get_attribute(module, "DISABLE")) &&
               (state.use_tool_id = python.get_attribute(module, "use_tool_id"));
    python.clear_error();
    if (!is_whole) return false;
    make_way_in(module);
    state.module = answer(module);
    return true;
}

void monitoring_install(void) {
    if (!state.module && !find_module()) {
        add_warning("Python calls are not traced: sys.monitoring is missing or has been replaced");
        return;
    }
    if (state.tool == NO_TOOL) take_tool(NO_TOOL);
}

// If the next recording has begun, it may already count some of that code as watched.
void monitoring_remove(void) {
    if (give_tool_back() && !tracing_has_patterns())
        succeeds(python.call_method(state.watched, "clear", NULL));
}

void monitoring_forget(void) {
    state.module = NULL;
    state.tool = NO_TOOL;
}

#endif
