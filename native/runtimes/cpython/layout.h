// Where one version of CPython keeps what the sampler reads, on a 64-bit CPU. All but the first
// members are offsets in bytes, and zero where the version has no such field. `layouts.h` holds
// the values, which `generate_layouts.py` takes from the real headers.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// From 3.13 on, the runtime begins with a list of offsets. These say where in that list to look,
// for fields that a patch release may move.
typedef struct {
    uint16_t is_free_threaded;
    uint16_t runtime_interpreters, interpreter_next, interpreter_threads, interpreter_sys;
    uint16_t thread_next, thread_id, thread_frame, frame_instruction, frame_owner;
} PublishedOffsets;

typedef struct {
    uint32_t minor, is_free_threaded;
    uint64_t calling_opcodes[4]; // a bit for each one that can call a function written in C
    uint32_t string_kind_shift;  // the flags `compact` and `ascii` follow the kind's three bits

    uint32_t runtime_interpreters; // the newest, followed by the main one
    uint32_t interpreter_next, interpreter_threads, interpreter_sys;
    uint32_t thread_next, thread_id, thread_frame, thread_cframe;
    uint32_t cframe_frame, cframe_previous;
    uint32_t frame_previous, frame_code, frame_globals, frame_instruction, frame_owner;
    uint32_t frame_bytecode_copy, frame_locals;
    uint32_t code_name, code_file, code_lines, code_first_line, code_first_traceable;
    uint32_t code_version, code_bytecode, code_bytecode_copies, code_end;
    uint32_t code_flags, code_argument_count, code_keyword_count;
    uint32_t code_variable_names, code_variable_kinds;

    uint32_t object_type, object_size, bytes_data, module_dict;
    uint32_t string_length, string_state, string_ascii_data, string_data;
    uint32_t dict_keys, dict_values, values_items;
    uint32_t keys_index_size, keys_kind, keys_count, keys_indices;
    uint32_t tuple_items, set_size;
    uint32_t type_name, type_dict, type_size, type_flags, type_dict_offset, type_shared_keys;

    // For 3.11 alone.
    uint32_t frame_function, function_version;

    // For 3.10 alone.
    uint32_t frame_stack, frame_stack_depth, frame_generator, code_stack_size;
    uint32_t function_code, function_name, generator_name, method_function;
    uint32_t type_mro, code_cell_names, code_free_names;

    PublishedOffsets published;
} Layout;
