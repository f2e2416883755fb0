#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/build.h"

#include "runtimes/cpython/exports.h"
#include "runtimes/cpython/layouts.h"

// An executable that uses a library's variable may hold the one copy that counts.
typedef struct {
    Exports executable, own;
} Scope;

static Range find_variable(const Scope *scope, const char *name) {
    Range copy = exports_find_range(&scope->executable, name);
    return copy.start ? copy : exports_find_range(&scope->own, name);
}

// Before 3.11 no variable holds the version, so it is told by the functions that came with it.
static uint32_t read_version(const Exports *exports) {
    static const struct {
        const char *function;
        uint32_t version;
    } marks[] = {{"Py_NewRef", 0x030a00f0},          {"PyCMethod_New", 0x030900f0},
                 {"PyConfig_Clear", 0x030800f0},     {"PyContext_New", 0x030700f0},
                 {"PyOS_FSPath", 0x030600f0},        {"PyModule_Create2", 0x030500f0},
                 {"PyString_FromString", 0x020700f0}};
    uintptr_t stated = exports_find(exports, "Py_Version"), version;
    if (stated && VIEW_READ(exports->view, stated, &version)) return (uint32_t)version;
    for (size_t index = 0; index < LENGTH(marks); index++)
        if (exports_find(exports, marks[index].function)) return marks[index].version;
    return 0;
}

static uint32_t published(View *view, const Build *build, uint16_t place) {
    uint64_t value;
    return VIEW_READ(view, build->runtime.start + place, &value) ? (uint32_t)value : 0;
}

static void adopt_published_offsets(Build *build, View *view) {
    Layout *layout = &build->layout;
#define ADOPT(field) layout->field = published(view, build, layout->published.field)
    ADOPT(runtime_interpreters);
    ADOPT(interpreter_next);
    ADOPT(interpreter_threads);
    ADOPT(interpreter_sys);
    ADOPT(thread_next);
    ADOPT(thread_id);
    ADOPT(thread_frame);
    ADOPT(frame_instruction);
    ADOPT(frame_owner);
#undef ADOPT
}

static bool choose_layout(Build *build, View *view) {
    for (const Layout *each = layouts; each < layouts + LENGTH(layouts); each++) {
        if (build->major != 3 || each->minor != build->minor) continue;
        uint16_t place = each->published.is_free_threaded;
        bool is_free_threaded = place && published(view, build, place);
        build->variant = is_free_threaded ? " without the GIL" : "";
        if (each->is_free_threaded != is_free_threaded) continue;
        build->layout = *each;
        if (place) adopt_published_offsets(build, view);
        return true;
    }
    return false;
}

// Some options for debugging add to every object.
static bool has_usual_objects(const Build *build, View *view) {
    uintptr_t size;
    return VIEW_READ(view, build->code_type + build->layout.type_size, &size) &&
           size == build->layout.code_end;
}

BuildStatus build_identify(Build *build, View *view, const Modules *modules, const Module *module) {
    enum { RELEASE_CANDIDATE = 0xc0 };
    Scope scope = {.own = exports_of_module(view, module)};
    if (!exports_find(&scope.own, "Py_GetVersion") || !exports_find(&scope.own, "PyEval_EvalCode"))
        return BUILD_ABSENT;
    scope.executable = exports_of_executable(view, modules);
    uint32_t version = read_version(&scope.own);
    *build = (Build){
        .major = (uint8_t)(version >> 24),
        .minor = (uint8_t)(version >> 16),
        .variant = sizeof(uintptr_t) == 8 ? "" : " for a 32-bit CPU",
        .runtime = find_variable(&scope, "_PyRuntime"),
        .evaluator = exports_find(&scope.own, "_PyEval_EvalFrameDefault") - module->start,
        .code_type = find_variable(&scope, "PyCode_Type").start,
        .dict_type = find_variable(&scope, "PyDict_Type").start,
        .function_type = find_variable(&scope, "PyFunction_Type").start,
        .string_type = find_variable(&scope, "PyUnicode_Type").start,
    };
    if ((version & 0xff) < RELEASE_CANDIDATE) build->variant = " before its release";
    if (*build->variant || !choose_layout(build, view)) return BUILD_UNKNOWN;
    build->variant = " with unusual options";
    return build->runtime.start && has_usual_objects(build, view) ? BUILD_KNOWN : BUILD_UNKNOWN;
}

#endif
