#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/methods.h"

#include "runtimes/jvm/encodings.h"
#include "sampler/kernel.h"
#include "writer/types.h"

enum { WORD = sizeof(uintptr_t), LONGEST_SYMBOL = 4096, MOST_PROBES = 64 };

// What stands for everything once the table is full. No entry starts at an odd place.
enum { NO_ROOM = 1 };

// The class, name and descriptor as C strings, and then the JVM's compressed line table.
typedef struct {
    uint16_t size, modifiers;
    uint16_t name, descriptor, lines; // offsets into `data`
    char data[];
} Entry;

static const Entry *entry_of(const Methods *methods, NameId id) {
    return (const Entry *)(methods->bytes + id);
}

static NameId append(Methods *methods, const Entry *entry) {
    size_t size = sizeof *entry + entry->size, room = size + size % 2;
    if (methods->is_full) return NO_ROOM;
    size_t place = 2 + atomic_fetch_add(&methods->used, room);
    if (place + room > NAME_BYTES) return NO_ROOM;
    memcpy(methods->bytes + place, entry, size);
    return (NameId)place;
}

// A class that is loaded again and again takes no more room.
static NameId intern(Methods *methods, const Entry *entry) {
    size_t size = sizeof *entry + entry->size;
    uint64_t hash = digest_bytes((Digest){0}, entry, size).low;
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        _Atomic NameId *slot = &methods->by_content[(hash + probe) % NAME_SLOTS];
        NameId id = *slot, none = 0;
        if (!id) {
            if ((id = append(methods, entry)) == NO_ROOM) break;
            atomic_compare_exchange_strong(slot, &none, id);
            return id;
        }
        const Entry *known = entry_of(methods, id);
        if (known->size == entry->size && memcmp(known, entry, size) == 0) return id;
    }
    methods->is_full = true;
    return NO_ROOM;
}

void methods_begin_reading(MethodReader *reader, Methods *methods) {
    reader->methods = methods;
    reader->era = 0;
    reader->interpreter.code = (Range){0};
    reader->named.id = 0;
    reader->is_held = false;
    view_reset(&reader->held_memory, &methods->vm->memory);
    view_pin(&reader->held_memory, (Range){0, UINTPTR_MAX});
}

bool methods_copy(MethodReader *reader, uintptr_t address, void *out, size_t size) {
    return reader->is_held ? view_read(&reader->held_memory, address, out, size)
                           : memory_read(&reader->methods->vm->memory, address, out, size);
}

// Zero if it is unreadable.
static uintptr_t read_word(MethodReader *reader, uintptr_t address) {
    uintptr_t word;
    return methods_copy(reader, address, &word, sizeof word) ? word : 0;
}

static bool copy_header(MethodReader *reader, uintptr_t address, size_t size) {
    return address % WORD == 0 && size <= sizeof reader->header &&
           methods_copy(reader, address, reader->header, size);
}

static bool add_symbol(MethodReader *reader, Entry *entry, uintptr_t symbol) {
    const Hotspot *vm = reader->methods->vm;
    // Most are short, and come with their header in one read.
    size_t start = vm->pool.symbol_text, got = BLOCK_SIZE - symbol % BLOCK_SIZE;
    if (got > sizeof reader->header) got = sizeof reader->header;
    if (got < start) got = start;
    if (!methods_copy(reader, symbol, reader->header, got)) return false;
    size_t length = FIELD(uint16_t, reader->header, vm->pool.symbol_length);
    if (length > LONGEST_SYMBOL) length = LONGEST_SYMBOL;
    char *text = entry->data + entry->size;
    if (start + length <= got)
        memcpy(text, reader->header + start, length);
    else if (!methods_copy(reader, symbol + start, text, length))
        return false;
    entry->size += (uint16_t)(text_to_utf8(text, length) + 1);
    return length;
}

static bool add_names(MethodReader *reader, Entry *entry, uintptr_t pool, size_t name_index,
                      size_t descriptor_index) {
    const Hotspot *vm = reader->methods->vm;
    if (!copy_header(reader, pool, vm->pool.size)) return false;
    size_t length = FIELD(uint32_t, reader->header, vm->pool.length);
    uintptr_t holder = FIELD(uintptr_t, reader->header, vm->pool.holder);
    uintptr_t constants = pool + vm->pool.size;
    if (name_index >= length || descriptor_index >= length ||
        !add_symbol(reader, entry, read_word(reader, holder + vm->pool.class_name)))
        return false;
    entry->name = entry->size;
    if (!add_symbol(reader, entry, read_word(reader, constants + name_index * WORD))) return false;
    entry->descriptor = entry->size;
    return add_symbol(reader, entry, read_word(reader, constants + descriptor_index * WORD)) &&
           entry->data[entry->descriptor] == '(';
}

// Moves on by one row of a line table.
static bool next_line(Numbers *table, const Hotspot *vm, uint32_t *bci, uint32_t *line) {
    enum { END = 0, WIDE = 0xff };
    if (table->at == table->end || *table->at == END) return false;
    uint8_t both = *table->at++;
    *bci += both == WIDE ? numbers_next_signed(table, vm) : both >> 3U;
    *line += both == WIDE ? numbers_next_signed(table, vm) : both & 7U;
    return true;
}

static void add_lines(MethodReader *reader, Entry *entry, uintptr_t start, uintptr_t end) {
    size_t room = sizeof reader->entry - sizeof *entry - entry->size;
    size_t size = end - start < room ? end - start : room;
    uint8_t *lines = (uint8_t *)entry->data + entry->size;
    if (!methods_copy(reader, start, lines, size)) return;
    Numbers table = {lines, lines + size};
    for (uint32_t bci = 0, line = 0; next_line(&table, reader->methods->vm, &bci, &line);) continue;
    entry->size += (uint16_t)(table.at - lines);
}

static bool read_method(MethodReader *reader, uintptr_t address, Method *method) {
    enum { HAS_LINES = 1, DECLARED_MODIFIERS = 0x1dff };
    const Hotspot *vm = reader->methods->vm;
    const uint8_t *header = reader->header;
    Entry *entry = (Entry *)reader->entry;
    if (!copy_header(reader, address, vm->method.size)) return false;
    *entry =
        (Entry){.modifiers = FIELD(uint16_t, header, vm->method.modifiers) & DECLARED_MODIFIERS};
    uintptr_t body = FIELD(uintptr_t, header, vm->method.body);
    if (!copy_header(reader, body, vm->body.size)) return false;
    method->code = body + vm->body.size;
    method->code_size = FIELD(uint16_t, header, vm->body.code_size);
    uintptr_t lines = method->code + method->code_size;
    uintptr_t end = body + (uintptr_t)FIELD(uint32_t, header, vm->body.words) * WORD;
    bool has_lines = FIELD(uint16_t, header, vm->body.flags) & HAS_LINES;
    if (end < lines || !add_names(reader, entry, FIELD(uintptr_t, header, vm->body.pool),
                                  FIELD(uint16_t, header, vm->body.name_index),
                                  FIELD(uint16_t, header, vm->body.descriptor_index)))
        return false;
    entry->lines = entry->size;
    if (has_lines) add_lines(reader, entry, lines, end);
    method->id = intern(reader->methods, entry);
    return true;
}

// The JVM counts a class as unloaded before it frees its methods. Without its count, what was read
// is trusted only for a moment.
static uint32_t current_era(MethodReader *reader) {
    if (reader->era) return reader->era;
    Methods *methods = reader->methods;
    const Memory *memory = &methods->vm->memory;
    uintptr_t counter = methods->unloaded_classes;
    uint32_t count = methods->last_count; // the low half
    if (!counter || !memory_holds(memory, counter, count)) {
        if (counter && memory_read(memory, counter, &count, sizeof count))
            methods->last_count = count;
        else
            count = (uint32_t)(now_ns() / (50 * NS_PER_MS)) | 1U << 30;
    }
    return reader->era = count | 1U << 31;
}

// A redefined method is freed with no class being unloaded.
static bool is_same_method(MethodReader *reader, uintptr_t address, uintptr_t bytecode,
                           const Method *known) {
    const Hotspot *vm = reader->methods->vm;
    return bytecode - known->code < known->code_size ||
           read_word(reader, address + vm->method.body) + vm->body.size == known->code;
}

bool methods_identify(MethodReader *reader, uintptr_t address, uintptr_t bytecode, Method *method) {
    uint64_t key = memo_key(MEMO_METHOD, address, 0), era = current_era(reader);
    MemoValue known;
    if (memo_get(&reader->methods->memo, key, &known) && known.first >> 32 == era) {
        *method =
            (Method){(NameId)known.first, (uintptr_t)(known.second >> 16), (uint16_t)known.second};
        if (is_same_method(reader, address, bytecode, method)) return true;
    }
    if (!read_method(reader, address, method)) return false;
    known = (MemoValue){era << 32 | method->id, (uint64_t)method->code << 16 | method->code_size};
    memo_put(&reader->methods->memo, key, known);
    return true;
}

NameId methods_intern_text(MethodReader *reader, const char *text) {
    uint16_t length = (uint16_t)strnlen(text, LONGEST_SYMBOL);
    Entry *entry = (Entry *)reader->entry;
    uint16_t lines = length + 2 + sizeof NATIVE_DESCRIPTOR;
    *entry = (Entry){.size = lines, .name = 1, .descriptor = length + 2, .lines = lines};
    memset(entry->data, 0, entry->size);
    memcpy(entry->data + entry->name, text, length);
    memcpy(entry->data + entry->descriptor, NATIVE_DESCRIPTOR, sizeof NATIVE_DESCRIPTOR);
    return intern(reader->methods, entry);
}

NameId methods_name_stub(MethodReader *reader, uintptr_t address) {
    enum { LONGEST_NAME = 96 };
    uint64_t key = memo_key(MEMO_NAME, address, 0);
    MemoValue known;
    if (memo_get(&reader->methods->memo, key, &known)) return (NameId)known.first;
    char *text = memset(reader->header, 0, LONGEST_NAME + 1);
    size_t in_block = BLOCK_SIZE - address % BLOCK_SIZE;
    const Memory *memory = &reader->methods->vm->memory;
    if (!memory_read(memory, address, text, LONGEST_NAME) &&
        (in_block >= LONGEST_NAME || !memory_read(memory, address, text, in_block)))
        return 0;
    NameId id = methods_intern_text(reader, text);
    memo_put(&reader->methods->memo, key, (MemoValue){id, 0});
    return id;
}

const char *methods_text(const Methods *methods, NameId id) {
    if (id <= NO_ROOM) return "[unknown]";
    const Entry *entry = entry_of(methods, id);
    return entry->data + entry->name;
}

// Rows need not be in order.
static uint32_t find_line(const Methods *methods, const Entry *entry, uint32_t wanted) {
    const uint8_t *data = (const uint8_t *)entry->data;
    Numbers table = {data + entry->lines, data + entry->size};
    uint32_t best_bci = 0, best_line = 0;
    for (uint32_t bci = 0, line = 0; next_line(&table, methods->vm, &bci, &line);) {
        if (bci == wanted) return line;
        if (bci > wanted || bci < best_bci) continue;
        best_bci = bci;
        best_line = line;
    }
    return best_line;
}

void methods_describe(const Methods *methods, NameId id, FrameName *name) {
    name->name = methods_text(methods, id);
    if (id <= NO_ROOM) return;
    const Entry *entry = entry_of(methods, id);
    name->class_name = entry->data;
    name->descriptor = entry->data + entry->descriptor;
    name->modifiers = entry->modifiers;
    name->line = find_line(methods, entry, name->bytecode_index);
}

#endif
