#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/qualified_names.h"

enum { WORD = sizeof(uintptr_t), MOST_CANDIDATES = 32 };

// A bound method, a property, a static and a class method all have their function in one place.
static uintptr_t name_if_running(const Reader *reader, uintptr_t callable, uintptr_t code) {
    const Layout *layout = reader->layout;
    uintptr_t function_type = reader->build->function_type;
    if (type_of(reader, callable) != function_type)
        callable = word_at(reader, callable + layout->method_function);
    bool is_running = type_of(reader, callable) == function_type &&
                      word_at(reader, callable + layout->function_code) == code;
    return is_running ? word_at(reader, callable + layout->function_name) : 0;
}

// What an instruction calls is still on the caller's stack of values.
static uintptr_t ask_caller(const Reader *reader, uintptr_t caller, uintptr_t code) {
    const Layout *layout = reader->layout;
    uintptr_t values = word_at(reader, caller + layout->frame_stack), name = 0;
    uintptr_t caller_code = word_at(reader, caller + layout->frame_code);
    size_t count = (size_t)int_at(reader, caller_code + layout->code_stack_size);
    for (size_t index = 0; !name && index < count && index < MOST_CANDIDATES; index++)
        name = name_if_running(reader, word_at(reader, values + index * WORD), code);
    return name;
}

static uintptr_t ask_class(Reader *reader, uintptr_t type, uintptr_t code, const char *plain) {
    const Layout *layout = reader->layout;
    uintptr_t bases = word_at(reader, type + layout->type_mro), name = 0;
    size_t count = word_at(reader, bases + layout->object_size);
    for (size_t index = 0; !name && index < count && index < MOST_CANDIDATES; index++) {
        uintptr_t base = word_at(reader, bases + layout->tuple_items + index * WORD);
        uintptr_t member = dict_find(reader, word_at(reader, base + layout->type_dict), plain);
        name = name_if_running(reader, member, code);
    }
    return name;
}

// Constructors, operators and properties are called from C, with their instance first. A class
// method has its class there.
static uintptr_t ask_argument(Reader *reader, uintptr_t first, uintptr_t code, const char *plain) {
    enum { IS_CLASS_BIT = 31 };
    uintptr_t type = type_of(reader, first);
    bool is_class = word_at(reader, type + reader->layout->type_flags) >> IS_CLASS_BIT & 1;
    uintptr_t name = is_class ? ask_class(reader, first, code, plain) : 0;
    return name ? name : ask_class(reader, type, code, plain);
}

static uintptr_t find_name(Reader *reader, uintptr_t frame, const char *plain) {
    const Layout *layout = reader->layout;
    uintptr_t generator = word_at(reader, frame + layout->frame_generator);
    if (generator) return word_at(reader, generator + layout->generator_name);
    uintptr_t code = word_at(reader, frame + layout->frame_code);
    uintptr_t name = ask_caller(reader, word_at(reader, frame + layout->frame_previous), code);
    return name ? name
                : ask_argument(reader, word_at(reader, frame + layout->frame_locals), code, plain);
}

size_t qualify_name(Reader *reader, uintptr_t frame, char *name, size_t capacity) {
    size_t plain_length = strlen(name);
    uintptr_t found = find_name(reader, frame, name);
    char *other = (char *)reader->copies;
    size_t length = found ? read_string(reader, found, other, capacity) : 0;
    // A decorator's wrapper takes the qualified name of what it wraps.
    if (length <= plain_length || other[length - plain_length - 1] != '.' ||
        strcmp(other + length - plain_length, name) != 0)
        return plain_length;
    memcpy(name, other, length + 1);
    return length;
}

#endif
