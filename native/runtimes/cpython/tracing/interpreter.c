#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/tracing/interpreter.h"

#include <sched.h>

#include "runtimes/cpython/hooks/own_interpreter.h"

Python python;

static const struct {
    size_t offset;
    const char *symbol;
    uint32_t first_minor, last_minor;
} symbols[] = {
#define IN(first, last, member, symbol)                                                            \
    { offsetof(Python, member), symbol, first, last }
#define ALWAYS(member, symbol) IN(0, UINT32_MAX, member, symbol)
    ALWAYS(add_pending_call, "Py_AddPendingCall"),
    ALWAYS(main_interpreter, "PyInterpreterState_Main"),
    ALWAYS(first_thread, "PyInterpreterState_ThreadHead"),
    ALWAYS(current_interpreter, "PyInterpreterState_Get"),
    ALWAYS(current_thread, "PyThreadState_Get"),
    ALWAYS(detach_thread, "PyEval_SaveThread"),
    ALWAYS(attach_thread, "PyEval_RestoreThread"),
    ALWAYS(acquire, "Py_IncRef"),
    ALWAYS(release, "Py_DecRef"),
    ALWAYS(build, "Py_BuildValue"),
    ALWAYS(call_method, "PyObject_CallMethod"),
    ALWAYS(get_attribute, "PyObject_GetAttrString"),
    ALWAYS(set_attribute, "PyObject_SetAttrString"),
    ALWAYS(get_from_sys, "PySys_GetObject"),
    ALWAYS(new_builtin, "PyCFunction_NewEx"),
    ALWAYS(new_weak_reference, "PyWeakref_NewRef"),
    ALWAYS(set_item, "PyDict_SetItem"),
    ALWAYS(values_of, "PyDict_Values"),
    ALWAYS(to_long, "PyLong_AsLong"),
    ALWAYS(error_type, "PyErr_Occurred"),
    ALWAYS(clear_error, "PyErr_Clear"),
    IN(0, 11, claim_code_slot, "_PyEval_RequestCodeExtraIndex"),
    IN(0, 11, get_code_slot, "_PyCode_GetExtra"),
    IN(0, 11, set_code_slot, "_PyCode_SetExtra"),
    IN(0, 11, get_evaluator, "_PyInterpreterState_GetEvalFrameFunc"),
    IN(0, 11, set_evaluator, "_PyInterpreterState_SetEvalFrameFunc"),
    IN(12, UINT32_MAX, claim_code_slot, "PyUnstable_Eval_RequestCodeExtraIndex"),
    IN(12, UINT32_MAX, get_code_slot, "PyUnstable_Code_GetExtra"),
    IN(12, UINT32_MAX, set_code_slot, "PyUnstable_Code_SetExtra"),
    IN(12, UINT32_MAX, call, "PyObject_Vectorcall"),
    IN(12, UINT32_MAX, current_frame_object, "PyEval_GetFrame"),
    IN(12, UINT32_MAX, generator_of, "PyFrame_GetGenerator"),
#undef ALWAYS
#undef IN
};

static struct {
    atomic_bool is_locked, is_connected;
    Memory memory;
    View view;
    Reader reader;
} own;

static bool try_lock(void) {
    return !atomic_exchange_explicit(&own.is_locked, true, memory_order_acquire);
}

// Without the GIL, a waiter steps aside so that the world can be stopped. A PyMutex would be handed
// to such a waiter, which a fork or the interpreter's end then leaves holding it for ever.
void interpreter_lock(void) {
    while (!try_lock()) {
        void *thread = python.layout->is_free_threaded ? python.detach_thread() : NULL;
        sched_yield();
        if (thread) python.attach_thread(thread);
    }
}

void interpreter_unlock(void) {
    atomic_store_explicit(&own.is_locked, false, memory_order_release);
}

Reader *interpreter_reader(bool are_objects_alive) {
    view_reset(&own.view, &own.memory);
    if (are_objects_alive && !python.layout->is_free_threaded)
        view_pin(&own.view, (Range){BLOCK_SIZE, UINTPTR_MAX - BLOCK_SIZE + 1});
    return &own.reader;
}

static bool find_functions(void) {
    own.memory = own_memory(0);
    own.reader.view = &own.view;
    own.reader.build = own_interpreter_build();
    own.reader.layout = python.layout = &own.reader.build->layout;
    interpreter_reader(false);
    for (size_t index = 0; index < LENGTH(symbols); index++) {
        uint32_t minor = python.layout->minor;
        if (minor < symbols[index].first_minor || minor > symbols[index].last_minor) continue;
        uintptr_t address = own_interpreter_find(&own.view, symbols[index].symbol);
        if (!address) return false;
        memcpy((char *)&python + symbols[index].offset, &address, sizeof address);
    }
    return true;
}

bool interpreter_connect(void) {
    if (own.is_connected || !own_interpreter_functions()) return own.is_connected;
    while (!try_lock()) sched_yield();
    if (!own.is_connected) own.is_connected = find_functions();
    interpreter_unlock();
    return own.is_connected;
}

uintptr_t current_frame(void) {
    const Layout *layout = python.layout;
    uintptr_t thread = (uintptr_t)python.current_thread();
    if (layout->thread_frame) return own_word(thread + layout->thread_frame);
    return own_word(own_word(thread + layout->thread_cframe) + layout->cframe_frame);
}

uintptr_t calling_frame(uintptr_t frame) {
    enum { FIRST_OWNER_IN_C = 3 };
    const Layout *layout = python.layout;
    do frame = own_word(frame + layout->frame_previous);
    while (frame && layout->frame_owner &&
           *(const uint8_t *)(frame + layout->frame_owner) >= FIRST_OWNER_IN_C);
    return frame;
}

#endif
