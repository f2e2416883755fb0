#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/places.h"

#include "runtimes/cpython/lines.h"
#include "runtimes/cpython/qualified_names.h"

enum { CODE_UNIT = 2, NAME_SIZE = TEXT_SIZE / 4 };

static bool is_code(const Reader *reader, const uint8_t *code) {
    return word_in(code, reader->layout->object_type) == reader->build->code_type;
}

static uint64_t fingerprint_of(const Layout *layout, const Inquiry *inquiry, const uint8_t *code) {
    uint64_t version = layout->code_version ? (uint32_t)int_in(code, layout->code_version) : 0;
    uint32_t first_line = (uint32_t)int_in(code, layout->code_first_line);
    Digest digest = digest_pair((Digest){0}, inquiry->code, inquiry->globals);
    digest =
        digest_pair(digest, word_in(code, layout->code_name), word_in(code, layout->code_file));
    return digest_pair(digest, word_in(code, layout->code_lines), version << 32 | first_line).high;
}

static void read_codes(Reader *reader, Inquiries *batch) {
    const Layout *layout = reader->layout;
    for (size_t index = 0; index < batch->count; index++)
        reader->pieces[index] =
            (struct iovec){(void *)batch->entries[index].code, layout->code_end};
    foresight_gather(reader->foresight, reader->view->memory, reader->pieces, batch->count,
                     batch->room_for_codes, batch->codes);
    for (size_t index = 0; index < batch->count; index++)
        batch->fingerprints[index] =
            fingerprint_of(layout, &batch->entries[index], batch->codes[index]);
}

// As much as is sure to be readable, if the string is.
static struct iovec string_piece(const Layout *layout, uintptr_t string) {
    size_t header = layout->string_ascii_data;
    size_t size = header + BLOCK_SIZE - (string + header) % BLOCK_SIZE;
    return (struct iovec){(void *)string, size < PIECE_SIZE ? size : PIECE_SIZE};
}

static uint64_t add_string(const Layout *layout, uint64_t fingerprint, uintptr_t string,
                           const uint8_t *copy) {
    size_t length = word_in(copy, layout->string_length), header = layout->string_ascii_data;
    size_t room = string_piece(layout, string).iov_len - header;
    uint32_t state = (uint32_t)int_in(copy, layout->string_state) >> layout->string_kind_shift;
    size_t size = length * (state & STRING_KIND);
    if (!(state & STRING_IS_ASCII)) size += layout->string_data - header;
    Digest digest = {fingerprint, length};
    return digest_bytes(digest, copy + header, size < room ? size : room).high;
}

// From 3.12 on, code has a serial number. Before, its names may be all that differs.
static void add_names_to_fingerprints(Reader *reader, Inquiries *batch) {
    const Layout *layout = reader->layout;
    // The files come together, since neighbours mostly share theirs.
    const uint32_t fields[] = {layout->code_name, layout->code_file};
    struct iovec *piece = reader->pieces;
    for (size_t field = 0; field < LENGTH(fields); field++)
        for (size_t index = 0; index < batch->count; index++)
            *piece++ = string_piece(layout, word_in(batch->codes[index], fields[field]));
    foresight_gather(reader->foresight, reader->view->memory, reader->pieces, 2 * batch->count,
                     reader->copies, batch->names);
    const uint8_t **copy = batch->names;
    for (size_t field = 0; field < LENGTH(fields); field++)
        for (size_t index = 0; index < batch->count; index++)
            batch->fingerprints[index] =
                add_string(layout, batch->fingerprints[index],
                           word_in(batch->codes[index], fields[field]), *copy++);
}

static TextId name_function(Reader *reader, const Inquiry *inquiry, const uint8_t *code) {
    const Layout *layout = reader->layout;
    uintptr_t file = word_in(code, layout->code_file);
    uintptr_t module = dict_find(reader, inquiry->globals, "__name__");
    char *text = reader->text;
    size_t size = 0;
    if (type_of(reader, module) == reader->build->string_type)
        size = read_string(reader, module, text, NAME_SIZE);
    if (!size) size = copy_text(text, "<unnamed>");
    char *name = text + size + 1;
    size_t length = read_string(reader, word_in(code, layout->code_name), name, NAME_SIZE);
    if (layout->minor == 10) length = qualify_name(reader, inquiry->address, name, NAME_SIZE);
    size += length + 2;
    size += read_string(reader, file, text + size, TEXT_SIZE - size) + 1;
    return texts_add(reader->texts, reader->memo, text, size);
}

// Without the GIL, each thread may run a copy of its own.
static uintptr_t find_bytecode(const Reader *reader, const Inquiry *inquiry, const uint8_t *code) {
    if (!inquiry->bytecode_copy) return inquiry->code + reader->layout->code_bytecode;
    uintptr_t copies = word_in(code, reader->layout->code_bytecode_copies);
    return word_at(reader, copies + (1 + (size_t)inquiry->bytecode_copy) * sizeof copies);
}

static PlaceStatus find_instruction(const Reader *reader, const Inquiry *inquiry,
                                    const uint8_t *code, intptr_t *index) {
    const Layout *layout = reader->layout;
    *index = inquiry->instruction;
    if (layout->minor == 10) return PLACE_FOUND;
    *index = (intptr_t)((uintptr_t)*index - find_bytecode(reader, inquiry, code)) / CODE_UNIT;
    if (*index < -1 || *index > (intptr_t)word_in(code, layout->object_size)) return PLACE_INVALID;
    bool has_started =
        inquiry->is_generator || *index >= int_in(code, layout->code_first_traceable);
    return has_started ? PLACE_FOUND : PLACE_NOT_STARTED;
}

static uint64_t place_key(const Inquiry *inquiry, uint64_t fingerprint) {
    return memo_key(MEMO_PLACE, fingerprint, (uint64_t)inquiry->instruction);
}

static PlaceStatus find_place(Reader *reader, Inquiry *inquiry, const uint8_t *code,
                              uint64_t fingerprint) {
    const Layout *layout = reader->layout;
    if (!is_code(reader, code)) return PLACE_INVALID;
    inquiry->opcode_address = (uintptr_t)inquiry->instruction;
    if (layout->minor == 10)
        inquiry->opcode_address = word_in(code, layout->code_bytecode) + layout->bytes_data +
                                  inquiry->opcode_address * CODE_UNIT;
    uint64_t key = place_key(inquiry, fingerprint);
    uint64_t known = memo_get(reader->memo, key);
    inquiry->place = (Place){(TextId)known, (uint32_t)(known >> 32)};
    if (texts_is_fresh(reader->texts, inquiry->place.function)) return PLACE_FOUND;

    intptr_t index;
    PlaceStatus status = find_instruction(reader, inquiry, code, &index);
    if (status != PLACE_FOUND) return status;
    uint64_t function_key = memo_key(MEMO_FUNCTION, fingerprint, 0);
    TextId function = (TextId)memo_get(reader->memo, function_key);
    if (!texts_is_fresh(reader->texts, function)) {
        function = name_function(reader, inquiry, code);
        memo_put(reader->memo, function_key, function);
    }
    uint32_t line = find_line(reader, word_in(code, layout->code_lines),
                              int_in(code, layout->code_first_line), index);
    inquiry->place = (Place){function, line};
    memo_put(reader->memo, key, (uint64_t)line << 32 | function);
    return PLACE_FOUND;
}

void find_places(Reader *reader, Inquiries *batch) {
    read_codes(reader, batch);
    if (!reader->layout->code_version) add_names_to_fingerprints(reader, batch);
    for (size_t index = 0; index < batch->count; index++)
        memo_prefetch(reader->memo, place_key(&batch->entries[index], batch->fingerprints[index]));
    for (size_t index = 0; index < batch->count; index++) {
        Inquiry *inquiry = &batch->entries[index];
        inquiry->status =
            find_place(reader, inquiry, batch->codes[index], batch->fingerprints[index]);
    }
}

#endif
