#include "sampler/platform.h"
#if HAS_SAMPLER

#include "tracing/variables.h"

#include <string.h>

static char *append(char *out, const char *text, size_t capacity) {
    size_t size = strnlen(text, capacity);
    bool is_cut = size == capacity;
    if (is_cut) size -= sizeof "...";
    while (is_cut && size && (text[size] & 0xc0) == 0x80) size--;
    memcpy(out, text, size);
    return stpcpy(out + size, is_cut ? "..." : "") + 1;
}

void variables_add(Variables *variables, bool is_argument, const char *name, const char *type,
                   const char *value) {
    enum { LARGEST = 1 + 2 * VARIABLE_NAME_SIZE + VARIABLE_VALUE_SIZE };
    if (variables->size + LARGEST > sizeof variables->text) {
        variables->omitted++;
        return;
    }
    char *out = variables->text + variables->size;
    *out++ = is_argument ? MARK_ARGUMENT : MARK_LOCAL;
    out = append(out, name, VARIABLE_NAME_SIZE);
    out = append(out, type, VARIABLE_NAME_SIZE);
    out = append(out, value, VARIABLE_VALUE_SIZE);
    variables->size = (uint32_t)(out - variables->text);
}

void variables_make_local(Variables *variables, size_t size) {
    while (size < variables->size) {
        variables->text[size] = MARK_LOCAL;
        for (int text = 0; text < 3; text++) size += strlen(variables->text + size) + 1;
    }
}

#endif
