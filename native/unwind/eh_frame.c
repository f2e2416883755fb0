#include "sampler/platform.h"
#if HAS_SAMPLER

#include "unwind/eh_frame.h"

#include "unwind/cpu.h"

enum {
    PE_ABSPTR = 0x00,
    PE_ULEB128 = 0x01,
    PE_UDATA2 = 0x02,
    PE_UDATA4 = 0x03,
    PE_UDATA8 = 0x04,
    PE_SLEB128 = 0x09,
    PE_SDATA2 = 0x0a,
    PE_SDATA4 = 0x0b,
    PE_SDATA8 = 0x0c,
    PE_FORMAT = 0x0f,
    PE_PCREL = 0x10,
    PE_DATAREL = 0x30,
    PE_BASE = 0x70,
};

static uint64_t read_number(Stream *stream, uint8_t encoding) {
    switch (encoding & PE_FORMAT) {
    case PE_ABSPTR:
        return stream_unsigned(stream, sizeof(uintptr_t));
    case PE_ULEB128:
        return stream_uleb(stream);
    case PE_SLEB128:
        return stream_sleb(stream);
    case PE_UDATA2:
        return stream_unsigned(stream, 2);
    case PE_UDATA4:
        return stream_unsigned(stream, 4);
    case PE_SDATA2:
        return (uint64_t)stream_signed(stream, 2);
    case PE_SDATA4:
        return (uint64_t)stream_signed(stream, 4);
    case PE_UDATA8:
    case PE_SDATA8:
        return stream_unsigned(stream, 8);
    default:
        stream->failed = true;
        return 0;
    }
}

uintptr_t eh_frame_pointer(Stream *stream, uint8_t encoding) {
    uintptr_t base = (encoding & PE_BASE) == PE_PCREL ? stream->at : 0;
    if (encoding & PE_BASE & ~PE_PCREL) stream->failed = true;
    return base + read_number(stream, encoding);
}

// Leaves the stream at the first row. Linkers write one kind of table only.
static uint64_t read_header(Stream *stream) {
    if (!stream->at) return 0;
    uint8_t version = stream_byte(stream);
    uint8_t section_encoding = stream_byte(stream), count_encoding = stream_byte(stream);
    if (version != 1 || stream_byte(stream) != (PE_DATAREL | PE_SDATA4)) return 0;
    read_number(stream, section_encoding);
    return read_number(stream, count_encoding);
}

uint64_t eh_frame_count(View *view, uintptr_t header) {
    return read_header(&(Stream){view, header, UINTPTR_MAX, false});
}

// The last entry that starts at or before `pc`, or zero.
static uintptr_t search_table(View *view, uintptr_t header, uintptr_t pc) {
    Stream stream = {view, header, UINTPTR_MAX, false};
    uintptr_t found = 0;
    for (uint64_t low = 0, high = read_header(&stream); low < high;) {
        uint64_t middle = low + (high - low) / 2;
        struct {
            int32_t start, entry;
        } row;
        if (!VIEW_READ(view, stream.at + middle * sizeof row, &row)) return 0;
        if (header + (uintptr_t)row.start <= pc) {
            found = header + (uintptr_t)row.entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static Stream open_entry(const FrameSection *section, uintptr_t address) {
    // Far more than any function needs; it bounds the time that a corrupt entry can take.
    enum { LARGEST_ENTRY = 1 << 20 };
    Stream stream = {section->view, address, section->range.end, address < section->range.start};
    uint64_t size = stream_unsigned(&stream, 4);
    stream.failed |= size > LARGEST_ENTRY || size > stream.end - stream.at;
    stream.end = stream.at + size;
    return stream;
}

static void read_augmentation(Stream *stream, Stream letters, Fde *fde) {
    uint64_t size = stream_uleb(stream);
    Stream data = *stream;
    stream_skip(stream, size);
    for (uint8_t letter; (letter = stream_byte(&letters));) {
        if (letter == 'R') fde->pointer_encoding = stream_byte(&data);
        if (letter == 'L') stream_byte(&data);
        if (letter == 'P') read_number(&data, stream_byte(&data));
        if (letter == 'S') fde->is_signal_frame = true;
    }
    stream->failed |= data.failed;
}

// Returns whether the entries that use this one carry augmentation data.
static bool read_common_entry(Stream stream, Fde *fde) {
    enum { MOST_LETTERS = 16 };
    stream.failed |= stream_unsigned(&stream, 4) != (stream.view ? 0 : UINT32_MAX);
    uint8_t version = stream_byte(&stream);
    Stream letters = stream;
    for (int count = 0; stream_byte(&stream); count++) stream.failed |= count == MOST_LETTERS;
    letters.end = stream.at;
    if (version >= 4) stream_skip(&stream, 2); // the sizes of an address and of a segment's number
    fde->code_alignment = stream_uleb(&stream);
    fde->data_alignment = stream_sleb(&stream);
    fde->return_register = version == 1 ? stream_byte(&stream) : stream_uleb(&stream);
    fde->pointer_encoding = PE_ABSPTR;
    uint8_t first_letter = stream_byte(&letters);
    fde->is_signal_frame = first_letter == 'S';
    if (first_letter == 'z') read_augmentation(&stream, letters, fde);
    stream.failed |= first_letter != 'z' && first_letter != 'S' && first_letter != 0;
    fde->common_instructions = stream;
    return first_letter == 'z';
}

bool eh_frame_read(const FrameSection *section, uintptr_t address, Fde *fde) {
    Stream stream = open_entry(section, address);
    uintptr_t here = stream.at, distance = (uintptr_t)stream_unsigned(&stream, 4);
    uintptr_t common_entry = section->view ? here - distance : section->range.start + distance;
    if (distance == (section->view ? 0 : UINT32_MAX)) return false;
    bool is_augmented = read_common_entry(open_entry(section, common_entry), fde);
    fde->bias = section->bias;
    fde->function_start = fde->bias + eh_frame_pointer(&stream, fde->pointer_encoding);
    fde->function_start = cpu_instruction_address(fde->function_start);
    fde->function_size = (uintptr_t)read_number(&stream, fde->pointer_encoding);
    if (is_augmented) stream_skip(&stream, stream_uleb(&stream));
    fde->instructions = stream;
    return !stream.failed && !fde->common_instructions.failed;
}

uintptr_t eh_frame_next(const FrameSection *section, uintptr_t address) {
    Stream stream = open_entry(section, address);
    return stream.failed ? 0 : stream.end;
}

bool eh_frame_find(View *view, uintptr_t header, uintptr_t pc, Fde *fde) {
    uintptr_t address = search_table(view, header, pc);
    FrameSection anywhere = {view, {0, UINTPTR_MAX}, 0};
    return address && eh_frame_read(&anywhere, address, fde) && fde_covers(fde, pc);
}

#endif
