#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/folding.h"

static bool starts_with_any(const char *text, const char *const *starts, size_t count) {
    for (size_t index = 0; index < count; index++)
        if (strncmp(text, starts[index], strlen(starts[index])) == 0) return true;
    return false;
}

bool is_system_module(const Module *module) {
    static const char *const names[] = {"libc.so",       "libc-2.",     "libm.so",    "libm-2.",
                                        "libpthread.so", "libpthread-", "linux-vdso", "ld-"};
    const char *slash = strrchr(module->path, '/');
    return starts_with_any(slash ? slash + 1 : module->path, names, LENGTH(names));
}

static ModuleRole role_of(const Frame *frame, const atomic_uchar *roles) {
    return frame->origin == ORIGIN_NATIVE && frame->module != NO_MODULE ? roles[frame->module]
                                                                        : MODULE_OTHER;
}

size_t count_builtin_frames(const Frame *frames, size_t count, const atomic_uchar *roles) {
    size_t leaves = 0;
    for (; leaves < count && frames[leaves].origin != ORIGIN_PYTHON; leaves++)
        if (role_of(&frames[leaves], roles) == MODULE_OTHER) return 0;
    return leaves;
}

void fold_frames(Frame *frames, size_t count, const atomic_uchar *roles) {
    for (Frame *frame = frames; frame < frames + count; frame++)
        if (role_of(frame, roles) == MODULE_INTERPRETER) frame->origin = ORIGIN_INTERPRETER;
}

bool is_folded(const Frame *frame, const char *symbol) {
    static const char *const costs[] = {"gc_collect_main", "_PyGC_Collect", "take_gil"};
    static const char *const machinery[] = {
        "PyCFunction_Call",
        "PyEval_",
        "PyObject_Call",
        "PyObject_Vectorcall",
        "PyVectorcall_",
        "_PyEval",
        "_PyFrame_",
        "_PyFunction_Vectorcall",
        "_PyObject_Call",
        "_PyObject_FastCall",
        "_PyObject_MakeTpCall",
        "_PyObject_Vectorcall",
        "_PyVectorcall_",
        "_PyCall",
        "_Py_Builtin",
        "_Py_Call",
        "_Py_VectorCall",
        "_TAIL_CALL_",
        "cfunction_call",
        "cfunction_vectorcall",
        "method_vectorcall",
        "frame_dealloc",
        "initialize_locals",
        "do_call_core",
    };
    if (frame->origin == ORIGIN_INTERPRETER)
        return !symbol || !starts_with_any(symbol, costs, LENGTH(costs));
    return symbol && starts_with_any(symbol, machinery, LENGTH(machinery));
}

#endif
