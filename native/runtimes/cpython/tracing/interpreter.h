// What tracing needs of the interpreter in this process. Everything in this folder must be called
// with the GIL unless it says otherwise, and nothing from a signal handler.
#pragma once

#include "runtimes/cpython/objects.h"

typedef struct Object Object;
typedef Object *(*Evaluator)(void *thread, void *frame, int is_throwing);

// PyMethodDef, for a function of the kind METH_FASTCALL.
typedef struct {
    const char *name;
    Object *(*function)(Object *self, Object *const *arguments, ssize_t count);
    int flags;
    const char *documentation;
} Builtin;

enum { FAST_CALL = 0x80 };

typedef struct {
    const Layout *layout;

    int (*add_pending_call)(int (*function)(void *), void *argument);
    void *(*main_interpreter)(void);
    void *(*first_thread)(void *interpreter);
    void *(*current_interpreter)(void);
    void *(*current_thread)(void);
    void *(*detach_thread)(void);
    void (*attach_thread)(void *thread);

    void (*acquire)(Object *object), (*release)(Object *object); // both accept null
    Object *(*build)(const char *format, ...);
    Object *(*call)(Object *function, Object *const *arguments, size_t count, Object *keywords);
    Object *(*call_method)(Object *object, const char *name, const char *format, ...);
    Object *(*get_attribute)(Object *object, const char *name);
    int (*set_attribute)(Object *object, const char *name, Object *value);
    Object *(*get_from_sys)(const char *name);
    Object *(*new_builtin)(const Builtin *builtin, Object *self, Object *module);
    Object *(*new_weak_reference)(Object *object, Object *callback);
    int (*set_item)(Object *dict, Object *key, Object *value);
    Object *(*values_of)(Object *dict);
    long (*to_long)(Object *number);
    Object *(*error_type)(void);
    void (*clear_error)(void);

    ssize_t (*claim_code_slot)(void (*free_extra)(void *));
    int (*get_code_slot)(Object *code, ssize_t slot, void **extra);
    int (*set_code_slot)(Object *code, ssize_t slot, void *extra);

    // Before 3.12.
    Evaluator (*get_evaluator)(void *interpreter);
    void (*set_evaluator)(void *interpreter, Evaluator evaluator);
    // From 3.12 on.
    Object *(*current_frame_object)(void);
    Object *(*generator_of)(Object *frame_object);
} Python;

extern Python python;

// Fills in `python`. False if there is no known interpreter. Needs no GIL.
bool interpreter_connect(void);

// Guards this folder's tables where there is no GIL. No Python code may run while it is held.
void interpreter_lock(void);
void interpreter_unlock(void);
// For the holder of the lock. It is quicker for objects that are sure to be alive.
Reader *interpreter_reader(bool are_objects_alive);

static inline uintptr_t own_word(uintptr_t address) {
    return word_in((const uint8_t *)address, 0);
}

uintptr_t current_frame(void);
// The next one that runs Python code.
uintptr_t calling_frame(uintptr_t frame);
