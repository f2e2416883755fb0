#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/locals.h"

#include "runtimes/cpython/values.h"

enum { WORD = sizeof(uintptr_t), MOST_VARIABLES = 4096 };
enum { HAS_STAR_ARGUMENTS = 4, HAS_STAR_KEYWORDS = 8 }; // in the flags of code
enum { IS_CELL = 0x40, IS_FREE = 0x80 };                // in the kind of a variable

// Some of a frame's variables.
typedef struct {
    uintptr_t names, slots;
    size_t count;
} Group;

static Group read_group(const Reader *reader, uintptr_t tuple_address, uintptr_t slots) {
    uintptr_t tuple = word_at(reader, tuple_address);
    size_t count = word_at(reader, tuple + reader->layout->object_size);
    return (Group){tuple + reader->layout->tuple_items, slots,
                   count < MOST_VARIABLES ? count : MOST_VARIABLES};
}

static uintptr_t name_at(const Reader *reader, const Group *group, size_t index) {
    return word_at(reader, group->names + index * WORD);
}

static size_t find_name(const Reader *reader, const Group *group, uintptr_t name) {
    size_t index = 0;
    while (index < group->count && name_at(reader, group, index) != name) index++;
    return index;
}

// A frame that has only just begun has yet to put its arguments into their cells.
static uintptr_t value_at(const Reader *reader, const Group *group, size_t index, bool is_in_cell) {
    uintptr_t value = untagged(word_at(reader, group->slots + index * WORD));
    is_in_cell = is_in_cell && value && is_builtin_type(reader, type_of(reader, value), "cell");
    return is_in_cell ? word_at(reader, value + reader->layout->object_size) : value;
}

static size_t count_arguments(const Reader *reader, uintptr_t code) {
    const Layout *layout = reader->layout;
    int32_t flags = int_at(reader, code + layout->code_flags);
    return (size_t)int_at(reader, code + layout->code_argument_count) +
           (size_t)int_at(reader, code + layout->code_keyword_count) +
           !!(flags & HAS_STAR_ARGUMENTS) + !!(flags & HAS_STAR_KEYWORDS);
}

static void add_cells(Reader *reader, const Group *cells, const Group *plain,
                      Variables *variables) {
    for (size_t index = 0; index < cells->count; index++) {
        uintptr_t name = name_at(reader, cells, index);
        uintptr_t value = value_at(reader, cells, index, true);
        if (value && find_name(reader, plain, name) == plain->count)
            add_variable(reader, variables, false, name, value);
    }
}

// 3.10 has groups apart for cells, and an argument that is one leaves its first slot empty.
void read_locals(Reader *reader, uintptr_t frame, Variables *variables) {
    const Layout *layout = reader->layout;
    uintptr_t code = untagged(word_at(reader, frame + layout->frame_code));
    if (type_of(reader, code) != reader->build->code_type) return;
    Group plain =
        read_group(reader, code + layout->code_variable_names, frame + layout->frame_locals);
    Group cells = {0}, borrowed = {0};
    uintptr_t kinds = 0;
    if (layout->minor == 10) {
        cells =
            read_group(reader, code + layout->code_cell_names, plain.slots + plain.count * WORD);
        borrowed =
            read_group(reader, code + layout->code_free_names, cells.slots + cells.count * WORD);
    } else {
        kinds = word_at(reader, code + layout->code_variable_kinds) + layout->bytes_data;
    }
    size_t argument_count = count_arguments(reader, code);
    for (size_t index = 0; index < plain.count; index++) {
        uintptr_t name = name_at(reader, &plain, index);
        size_t cell = find_name(reader, &cells, name);
        bool is_in_cell = kinds && byte_at(reader, kinds + index) & (IS_CELL | IS_FREE);
        uintptr_t value = cell < cells.count ? value_at(reader, &cells, cell, true)
                                             : value_at(reader, &plain, index, is_in_cell);
        if (value) add_variable(reader, variables, index < argument_count, name, value);
    }
    add_cells(reader, &cells, &plain, variables);
    add_cells(reader, &borrowed, &plain, variables);
}

#endif
