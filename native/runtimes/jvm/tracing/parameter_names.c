#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/parameter_names.h"

#include "runtimes/jvm/agent.h"

enum { WORD = sizeof(uintptr_t), FIRST_RELEASE_THAT_KEEPS_THEM = 20 };

// HotSpot's flags of a method's body.
enum { HAS_GENERIC_SIGNATURE = 0x10, HAS_PARAMETERS = 0x20, HAS_ANNOTATIONS = 0x780 };

// Zero if it is unreadable.
static uint32_t read_number(uintptr_t address, size_t size) {
    uint32_t number = 0;
    return memory_read(&agent.jvm->vm.memory, address, &number, size) ? number : 0;
}

// A body ends with its parameters, their count, its generic signature, and a word for each kind of
// annotation. Returns the address of the count, or zero. A method's id points to the method.
static uintptr_t find_count(jmethodID method) {
    const Hotspot *vm = &agent.jvm->vm;
    uintptr_t address = hotspot_read_word(vm, (uintptr_t)method);
    uintptr_t body = hotspot_read_word(vm, address + vm->method.body);
    uint32_t flags = read_number(body + vm->body.flags, 2);
    if (!(flags & HAS_PARAMETERS)) return 0;
    uintptr_t words = read_number(body + vm->body.words, 4);
    words -= (uintptr_t)__builtin_popcount(flags & HAS_ANNOTATIONS);
    return body + words * WORD - (flags & HAS_GENERIC_SIGNATURE ? 4 : 2);
}

static void put_text(Output *output, char *text) {
    put_number(output, 2, strlen(text));
    put(output, slice_of(text));
    jvmti_free(agent.jvmti, text);
}

// The constants keep their numbers, since the JVM adds new ones after those that a class has.
static void put_method(Output *output, jmethodID method) {
    char *name, *descriptor;
    uintptr_t end = find_count(method);
    if (!end || CALL(GetMethodName, agent.jvmti, method, &name, &descriptor, NULL)) return;
    put_text(output, name);
    put_text(output, descriptor);
    size_t count = read_number(end, 2);
    put_number(output, 2, 1 + 4 * count);
    put_number(output, 1, count);
    for (uintptr_t at = end - 4 * count; at < end; at += 2)
        put_number(output, 2, read_number(at, 2));
}

void parameter_names_put(Output *output, jclass type) {
    jint count;
    jmethodID *methods;
    if (hotspot_release(&agent.jvm->vm) >= FIRST_RELEASE_THAT_KEEPS_THEM ||
        CALL(GetClassMethods, agent.jvmti, type, &count, &methods))
        return;
    for (jint index = 0; index < count; index++) put_method(output, methods[index]);
    jvmti_free(agent.jvmti, methods);
}

#endif
