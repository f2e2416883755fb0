#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/calls.h"

enum { OWNED_BY_GENERATOR = 1, FIRST_OWNER_IN_C = 3, LARGEST_FRAME = 128, TAG_BITS = 3 };
// For the time being, the anchor of a 3.10 frame that says it is not being evaluated.
enum { AT_REST = 1 };

// The first frame may be one that is being filled in or cleared.
static void flush(Calls *calls, Reader *reader) {
    Inquiries *batch = &calls->batch;
    if (batch->count) find_places(reader, batch);
    Call *call = calls->entries + calls->count - batch->count;
    for (const Inquiry *each = batch->entries; each < batch->entries + batch->count;
         each++, call++) {
        bool is_first = call == calls->entries, is_found = each->status == PLACE_FOUND;
        if (each->status == PLACE_INVALID && !is_first) calls->status = CALLS_BROKEN;
        if (is_found) call->place = each->place;
        if (is_found && is_first) calls->opcode_address = each->opcode_address;
    }
    batch->count = 0;
}

// Returns whether it is an entry frame, and moves on to the one before.
static bool read_frame(Calls *calls, Reader *reader, uintptr_t *address, uintptr_t anchor) {
    const Layout *layout = reader->layout;
    uint8_t room[LARGEST_FRAME];
    size_t size = layout->frame_locals < sizeof room ? layout->frame_locals : sizeof room;
    const uint8_t *frame = habitual_bytes(reader, *address, size, room);
    if (!frame) {
        calls->status = CALLS_BROKEN;
        return false;
    }
    Inquiry inquiry = {.address = *address,
                       .code = word_in(frame, layout->frame_code) & ~(uintptr_t)TAG_BITS,
                       .globals = word_in(frame, layout->frame_globals)};
    *address = word_in(frame, layout->frame_previous);
    if (layout->minor == 10) {
        inquiry.instruction = int_in(frame, layout->frame_instruction);
        if (int_in(frame, layout->frame_stack_depth) >= 0) anchor = AT_REST;
    } else {
        if (frame[layout->frame_owner] >= FIRST_OWNER_IN_C) return true;
        inquiry.instruction = (intptr_t)word_in(frame, layout->frame_instruction);
        inquiry.is_generator = frame[layout->frame_owner] == OWNED_BY_GENERATOR;
    }
    if (layout->is_free_threaded)
        inquiry.bytecode_copy = int_in(frame, layout->frame_bytecode_copy);
    if (calls->count == calls->capacity) {
        calls->status = CALLS_TOO_DEEP;
        return false;
    }
    if (calls->frames) calls->frames[calls->count] = inquiry.address;
    calls->entries[calls->count++] = (Call){.anchor = anchor};
    calls->batch.entries[calls->batch.count++] = inquiry;
    if (calls->batch.count == BATCH_SIZE) flush(calls, reader);
    return false;
}

// Reads up to `end`. With no `anchor`, each entry frame is the anchor of the calls before it.
static void read_frames(Calls *calls, Reader *reader, uintptr_t frame, uintptr_t end,
                        uintptr_t anchor) {
    size_t unanchored = calls->count;
    uintptr_t landmark = 0; // moves at each power of two, so stale links that loop come back to it
    for (size_t step = 0; frame != end && calls->status == CALLS_WHOLE; step++) {
        uintptr_t address = frame;
        if (address == landmark || step > 2 * calls->capacity) calls->status = CALLS_BROKEN;
        if (!(step & (step - 1))) landmark = address;
        if (read_frame(calls, reader, &frame, anchor) && !anchor)
            while (unanchored < calls->count) calls->entries[unanchored++].anchor = address;
    }
}

static uintptr_t outer_cframe(const Reader *reader, uintptr_t cframe) {
    return word_at(reader, cframe + reader->layout->cframe_previous);
}

// It is part of the thread state, and belongs to no run of the evaluator.
static bool is_root_cframe(uintptr_t cframe, uintptr_t state) {
    enum { LARGEST_STATE = 1024 };
    return cframe - state < LARGEST_STATE;
}

// 3.11 and 3.12: each cframe knows its newest frame.
static void read_by_cframes(Calls *calls, Reader *reader, uintptr_t state, uintptr_t cframe) {
    uint32_t newest = reader->layout->cframe_frame;
    for (size_t step = 0; !is_root_cframe(cframe, state) && calls->status == CALLS_WHOLE; step++) {
        uintptr_t outer = outer_cframe(reader, cframe);
        if (!outer || step > calls->capacity) calls->status = CALLS_BROKEN;
        read_frames(calls, reader, word_at(reader, cframe + newest),
                    word_at(reader, outer + newest), cframe);
        cframe = outer;
    }
}

// 3.10 has a cframe for each frame, but nothing links the two. The evaluator lists its cframe a
// moment before its frame, and `throw` lists a generator's frame without evaluating it.
static void pair_with_cframes(Calls *calls, const Reader *reader, size_t first, uintptr_t state) {
    uintptr_t cframe = habitual_word(reader, state + reader->layout->thread_cframe);
    ptrdiff_t surplus = 0; // of frames
    if (calls->status == CALLS_WHOLE) {
        surplus = (ptrdiff_t)(calls->count - first);
        for (uintptr_t each = cframe; each && !is_root_cframe(each, state) && surplus >= 0;
             surplus--)
            each = outer_cframe(reader, each);
    }
    if (surplus < 0) cframe = outer_cframe(reader, cframe);
    for (Call *call = calls->entries + first; call < calls->entries + calls->count; call++) {
        bool has_no_cframe = call->anchor == AT_REST && surplus-- > 0;
        call->anchor = cframe;
        if (!has_no_cframe) cframe = outer_cframe(reader, cframe);
        // At the leaf, it is on its way in or out.
        if (has_no_cframe && call == calls->entries) {
            call->place.function = 0;
            calls->opcode_address = 0;
        }
    }
}

bool state_has_calls(const Reader *reader, uintptr_t state) {
    const Layout *layout = reader->layout;
    if (layout->thread_frame) {
        uintptr_t frame = habitual_word(reader, state + layout->thread_frame);
        // From 3.15 on, the state holds a frame that is always there.
        return frame &&
               (layout->minor < 15 || habitual_word(reader, frame + layout->frame_previous));
    }
    uintptr_t cframe = habitual_word(reader, state + layout->thread_cframe);
    return cframe && !is_root_cframe(cframe, state);
}

void calls_read(Calls *calls, Reader *reader, uintptr_t state, uintptr_t leaf_end) {
    const Layout *layout = reader->layout;
    size_t first = calls->count;
    if (calls->status != CALLS_WHOLE) return;
    if (layout->thread_frame) {
        read_frames(calls, reader, habitual_word(reader, state + layout->thread_frame), 0, 0);
        flush(calls, reader);
        if (layout->minor == 10) pair_with_cframes(calls, reader, first, state);
        return;
    }
    uintptr_t cframe = habitual_word(reader, state + layout->thread_cframe);
    read_by_cframes(calls, reader, state, cframe);
    flush(calls, reader);
    if (calls->status != CALLS_BROKEN || first || cframe >= leaf_end) return;
    // The evaluator lists its cframe before it has filled it in.
    calls->count = calls->opcode_address = 0;
    calls->status = CALLS_WHOLE;
    read_by_cframes(calls, reader, state, outer_cframe(reader, cframe));
    flush(calls, reader);
}

bool calls_end_in_builtin(const Calls *calls, Reader *reader) {
    enum { NEARBY = 256 }; // where the next sample may well be
    uintptr_t address = calls->opcode_address, offset = address % NEARBY;
    const uint8_t *bytecode =
        address ? habitual_bytes(reader, address - offset, NEARBY, reader->copies) : NULL;
    if (!bytecode) return false;
    uint8_t opcode = bytecode[offset];
    return reader->layout->calling_opcodes[opcode / 64] >> opcode % 64 & 1;
}

#endif
