#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/lines.h"

enum { LARGEST_TABLE = 4 << 20 };

typedef struct {
    const Reader *reader;
    uintptr_t at, end;
} Table;

// What one entry says of a run of instructions.
typedef struct {
    unsigned length;
    int32_t line_change;
    bool has_line;
} Run;

static uint8_t next_byte(Table *table) {
    uint8_t byte = 0;
    if (table->at >= table->end || !VIEW_READ(table->reader->view, table->at++, &byte))
        table->at = table->end;
    return byte;
}

static Run next_run_of_3_10(Table *table) {
    enum { NO_LINE = -128 };
    unsigned bytes = next_byte(table);
    int8_t change = (int8_t)next_byte(table);
    return (Run){bytes / 2, change == NO_LINE ? 0 : change, change != NO_LINE};
}

// Six bits to a byte, with the sign in the lowest.
static int32_t next_signed(Table *table) {
    enum { MORE = 64 };
    uint32_t value = 0;
    for (unsigned shift = 0, byte = MORE; byte & MORE && shift < 32; shift += 6) {
        byte = next_byte(table);
        value |= byte % MORE << shift;
    }
    return value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
}

// Only an entry's first byte has its top bit set, so the columns are skipped unread.
static Run next_run(Table *table) {
    enum { FIRST_BYTE = 128, SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LINE = 15 };
    uint8_t head = 0;
    while (!(head & FIRST_BYTE) && table->at < table->end) head = next_byte(table);
    int form = head >> 3 & 15;
    Run run = {(head & 7U) + 1, 0, form != NO_LINE};
    if (form == NO_COLUMNS || form == LONG_FORM)
        run.line_change = next_signed(table);
    else if (form > SAME_LINE && form < NO_COLUMNS)
        run.line_change = form - SAME_LINE;
    return run;
}

uint32_t find_line(const Reader *reader, uintptr_t bytes, int32_t first_line,
                   intptr_t instruction) {
    size_t size = word_at(reader, bytes + reader->layout->object_size);
    Table table = {reader, bytes + reader->layout->bytes_data, 0};
    table.end = table.at + (size < LARGEST_TABLE ? size : 0);
    int64_t line = first_line;
    while (instruction >= 0 && table.at < table.end) {
        Run run = reader->layout->minor == 10 ? next_run_of_3_10(&table) : next_run(&table);
        line += run.line_change;
        instruction -= run.length;
        if (instruction < 0 && !run.has_line) return 0;
    }
    return instruction < 0 && line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

#endif
