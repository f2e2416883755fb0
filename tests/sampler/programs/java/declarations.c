// Compares the agent's declarations with a JDK's headers: most as it compiles, the rest as it runs.
#include <assert.h>
#include <jvmti.h>
#include <stddef.h>

#include "runtimes/jvm/interface_tables.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SAME_MEMBER(table, slot, result, name, parameters)                                         \
    static_assert(offsetof(table, name) == (slot) * sizeof(void *), #name);                        \
    static_assert(_Generic(((table *)0)->name, result(*) parameters : 1, default : 0), #name);
#define INVOCATION(...) SAME_MEMBER(struct JNIInvokeInterface_, __VA_ARGS__)
#define JNI(...) SAME_MEMBER(struct JNINativeInterface_, __VA_ARGS__)
#define JVMTI(...) SAME_MEMBER(struct jvmtiInterface_1_, __VA_ARGS__)
#define CONSTANT(value, name) static_assert((value) == (name), #name);
#define EVENT(number, constant, name, parameters)                                                  \
    CONSTANT(number, constant)                                                                     \
    SAME_MEMBER(jvmtiEventCallbacks, number - JVMTI_MIN_EVENT_TYPE_VAL, void, name, parameters)
#define STRUCT(name, members)                                                                      \
    typedef struct {                                                                               \
        members                                                                                    \
    } Our##name;                                                                                   \
    static_assert(sizeof(name) == sizeof(Our##name), #name);
#define SAME_PLACE(name, member)                                                                   \
    static_assert(offsetof(name, member) == offsetof(Our##name, member), #member);
#define CAPABILITY(bit, name)                                                                      \
    assert(has_only_bit(&(union Capabilities){.named = {.name = 1}}, bit));
// NOLINTEND(bugprone-macro-parentheses)

INVOCATION_FUNCTIONS(INVOCATION)
JNI_FUNCTIONS(JNI)
JVMTI_FUNCTIONS(JVMTI)
JVMTI_EVENTS(EVENT)
INTERFACE_CONSTANTS(CONSTANT)
INTERFACE_STRUCTS(STRUCT)
SAME_PLACE(JavaVMAttachArgs, name)
SAME_PLACE(JNINativeMethod, signature)
SAME_PLACE(JNINativeMethod, fnPtr)
SAME_PLACE(jvmtiThreadInfo, name)
SAME_PLACE(jvmtiThreadInfo, thread_group)
SAME_PLACE(jvmtiThreadInfo, context_class_loader)

union Capabilities {
    jvmtiCapabilities named;
    unsigned bits[4];
};
static_assert(sizeof(jvmtiCapabilities) == sizeof(unsigned[4]), "capabilities");

static int has_only_bit(const union Capabilities *capabilities, unsigned bit) {
    return capabilities->bits[bit / 32] == 1U << bit % 32;
}

int main(void) {
    JVMTI_CAPABILITIES(CAPABILITY)
}
