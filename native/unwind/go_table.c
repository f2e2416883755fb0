#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/go_table.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

typedef struct {
    uint32_t magic;
    uint8_t padding[2], instruction_size, word_size;
    uintptr_t function_count, file_count, text;
    uintptr_t names, units, files, frame_sizes, functions;
} Header;

enum { NAME_POSITION = 4, FRAME_SIZES_POSITION = 16 };
enum { FLAG_IS_OUTERMOST = 1, FLAG_SWITCHES_STACKS = 2 };

// From Go 1.26 on, only the module's description has it.
static uintptr_t find_text(const ElfFile *file, const Header *header) {
    enum { TEXT_POSITION = 22 * WORD_SIZE };
    uintptr_t text = header->text;
    ElfSection section;
    if (!text && elf_file_find(file, ".go.module", &section))
        memory_read(file->memory, section.sh_offset + TEXT_POSITION, &text, sizeof text);
    return !text && elf_file_find(file, ".text", &section) ? section.sh_addr : text;
}

bool go_table_locate(const ElfFile *file, GoTable *table) {
    ElfSection section;
    Header header;
    if (!(elf_file_find(file, ".gopclntab", &section) ||
          elf_file_find(file, ".data.rel.ro.gopclntab", &section)) ||
        !memory_read(file->memory, section.sh_offset, &header, sizeof header) ||
        (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
        header.word_size != WORD_SIZE || header.function_count > section.sh_size / 8 ||
        header.names > header.units || header.units > section.sh_size)
        return false;
    *table = (GoTable){.address = section.sh_addr,
                       .file_offset = section.sh_offset,
                       .text = find_text(file, &header),
                       .function_count = header.function_count,
                       .functions = header.functions,
                       .frame_sizes = header.frame_sizes,
                       .names = header.names,
                       .names_end = header.units,
                       .instruction_size = header.instruction_size,
                       .flags_position = header.magic == MAGIC_1_18 ? 37 : 41};
    return true;
}

// The last row is followed by the end of the text.
typedef struct {
    uint32_t start, record, end;
} Row;

static bool read_row(const GoTable *table, View *view, uintptr_t start, size_t index, Row *row) {
    return VIEW_READ(view, start + table->functions + index * offsetof(Row, end), row);
}

bool go_table_function(const GoTable *table, View *view, uintptr_t start, size_t index,
                       GoFunction *function) {
    Row row;
    if (!read_row(table, view, start, index, &row)) return false;
    *function = (GoFunction){row.start, row.end, 0, start + table->functions + row.record};
    return VIEW_READ(view, function->record + NAME_POSITION, &function->name);
}

static bool find_function(const GoTable *table, View *view, uintptr_t start, uintptr_t offset,
                          GoFunction *function) {
    Row row;
    for (size_t low = 0, high = table->function_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (!read_row(table, view, start, middle, &row)) break;
        if (offset < row.start)
            high = middle;
        else if (offset >= row.end)
            low = middle + 1;
        else
            return go_table_function(table, view, start, middle, function);
    }
    return false;
}

// Pairs of a change in size and the length of code that it holds for. Negative if there is none.
static int32_t find_frame_size(const GoTable *table, Stream *pairs, uint64_t offset) {
    enum { LARGEST_FRAME = 1 << 26 };
    uint64_t size = UINT64_MAX;
    for (uint64_t end = 0, change; (change = stream_uleb(pairs));) {
        size += change & 1 ? ~(change >> 1) : change >> 1;
        end += stream_uleb(pairs) * table->instruction_size;
        if (offset < end) return size < LARGEST_FRAME ? (int32_t)size : -1;
    }
    return -1;
}

static RuleKind make_rule(int32_t size, bool switches_stacks, Rule *rule) {
    bool pushes_return = (int)REGISTER_RETURN == REGISTER_PC, has_frame_pointer = WORD_SIZE == 8;
    int32_t return_offset = pushes_return ? -WORD_SIZE : -size;
    *rule = (Rule){.cfa_register = REGISTER_SP,
                   .cfa_operand = size + (pushes_return ? WORD_SIZE : 0),
                   .return_register = REGISTER_RETURN};
    if (pushes_return || size)
        rule->saved[REGISTER_RETURN] = (Saved){SAVED_AT_OFFSET, return_offset};
    if (has_frame_pointer && size)
        rule->saved[REGISTER_FP] = (Saved){SAVED_AT_OFFSET, return_offset - WORD_SIZE};
    if (!switches_stacks) return RULE_FULL;
    // Those that come back keep the frame pointer. The others leave the goroutine for good.
    if (!has_frame_pointer) return RULE_ABSENT;
    if (!size) return RULE_OUTERMOST;
    rule->cfa_register = REGISTER_FP;
    rule->cfa_operand = WORD_SIZE - return_offset;
    rule->ends_at_null_frame = true;
    return RULE_FULL;
}

RuleKind go_table_rule(const GoTable *table, View *view, uintptr_t bias, uintptr_t pc,
                       uintptr_t *function_start, Rule *rule) {
    enum { LONGEST_PAIRS = 1 << 16 };
    uintptr_t start = bias + table->address, text = bias + table->text;
    GoFunction function;
    if (!find_function(table, view, start, pc - text, &function)) return RULE_ABSENT;
    *function_start = text + function.start;
    uint32_t place;
    uint8_t flags;
    if (!VIEW_READ(view, function.record + FRAME_SIZES_POSITION, &place) ||
        !VIEW_READ(view, function.record + table->flags_position, &flags))
        return RULE_CORRUPT;
    if (flags & FLAG_IS_OUTERMOST) return RULE_OUTERMOST;
    if (!place) return RULE_ABSENT;
    uintptr_t pairs = start + table->frame_sizes + place;
    int32_t size = find_frame_size(table, &(Stream){view, pairs, pairs + LONGEST_PAIRS, false},
                                   pc - *function_start);
    return size < 0 ? RULE_CORRUPT : make_rule(size, flags & FLAG_SWITCHES_STACKS, rule);
}

#endif
