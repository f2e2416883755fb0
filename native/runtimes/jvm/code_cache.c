#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/code_cache.h"

#include "runtimes/jvm/encodings.h"

enum { WORD = sizeof(uintptr_t), LARGEST_HEADER = 512 };

static uintptr_t low_of(const Hotspot *vm, uintptr_t space) {
    return FIELD(uintptr_t, space, vm->heap.low);
}

static bool space_contains(const Hotspot *vm, uintptr_t space, uintptr_t address, size_t size) {
    uintptr_t low = low_of(vm, space), high = FIELD(uintptr_t, space, vm->heap.high);
    return low && address >= low && address < high && size <= high - address;
}

static bool heap_contains(const Hotspot *vm, uintptr_t heap, uintptr_t address, size_t size) {
    return heap && space_contains(vm, heap + vm->heap.memory, address, size);
}

// The JVM makes its heaps before it generates the call stub, and never changes the list again.
static uintptr_t find_heap(const Hotspot *vm, uintptr_t address, size_t size) {
    if (!FIELD(uintptr_t, vm->address_of.call_stub_return, 0)) return 0;
    if (vm->is_jdk8) {
        uintptr_t heap = FIELD(uintptr_t, vm->address_of.only_heap, 0);
        return heap_contains(vm, heap, address, size) ? heap : 0;
    }
    uintptr_t list = FIELD(uintptr_t, vm->address_of.heaps, 0);
    const uintptr_t *heaps = (const uintptr_t *)FIELD(uintptr_t, list, vm->array.items);
    for (int32_t index = FIELD(int32_t, list, vm->array.length); index--;)
        if (heap_contains(vm, heaps[index], address, size)) return heaps[index];
    return 0;
}

bool code_cache_contains(const Hotspot *vm, uintptr_t address, size_t size) {
    return find_heap(vm, address, size);
}

// A map has a byte for each segment, which says how far to hop towards the start of its block.
static uintptr_t find_block(const Hotspot *vm, uintptr_t heap, uintptr_t pc) {
    enum { FREE = 0xff };
    uintptr_t low = low_of(vm, heap + vm->heap.memory), space = heap + vm->heap.segment_map;
    int32_t shift = FIELD(int32_t, heap, vm->heap.segment_shift);
    uintptr_t map = low_of(vm, space), segment = (pc - low) >> shift;
    if (!space_contains(vm, space, map + segment, 1)) return 0;
    for (uint8_t hop; (hop = FIELD(uint8_t, map, segment)); segment -= hop)
        if (hop == FREE || hop > segment) return 0;
    return low + (segment << shift);
}

static BlobKind kind_by_name(const char *name) {
    static const struct {
        const char *prefix;
        BlobKind kind;
    } kinds[] = {{"nmethod", BLOB_METHOD},
                 {"native nmethod", BLOB_METHOD},
                 {"Interpreter", BLOB_INTERPRETER},
                 {"StubRoutines", BLOB_ROUTINES},
                 {"upcall_stub", BLOB_UPCALL}};
    for (size_t index = 0; index < LENGTH(kinds); index++)
        if (strncmp(name, kinds[index].prefix, strlen(kinds[index].prefix)) == 0)
            return kinds[index].kind;
    return BLOB_STUB;
}

// Nearly all blobs have the name of the one before.
static void name_blob(MethodReader *reader, uintptr_t text, Blob *blob) {
    if (text != reader->named.text || !reader->named.id) {
        NameId id = methods_name_stub(reader, text);
        reader->named.text = text;
        reader->named.id = id;
        reader->named.kind = kind_by_name(methods_text(reader->methods, id));
    }
    blob->name = reader->named.id;
    blob->kind = (BlobKind)reader->named.kind;
}

bool code_cache_find(MethodReader *reader, uintptr_t pc, Blob *blob) {
    enum { MOST_FRAME_WORDS = 1 << 20 };
    const Hotspot *vm = reader->methods->vm;
    Range *interpreter = &reader->interpreter.code;
    if (range_has(*interpreter, pc)) {
        *blob = (Blob){BLOB_INTERPRETER, reader->interpreter.name, interpreter->start,
                       interpreter->end, 0};
        return true;
    }
    uintptr_t heap = find_heap(vm, pc, 1), block = heap ? find_block(vm, heap, pc) : 0;
    if (!block || !heap_contains(vm, heap, block, LARGEST_HEADER) ||
        !FIELD(uint8_t, block, vm->heap.block_is_used))
        return false;
    uintptr_t start = block + vm->heap.block_size;
    size_t size = FIELD(uint32_t, start, vm->blob.size);
    if (pc - start >= size || !heap_contains(vm, heap, start, size)) return false;
    size_t words = FIELD(uint32_t, start, vm->blob.frame_words);
    *blob = (Blob){.start = start,
                   .end = start + size,
                   .frame_size = words < MOST_FRAME_WORDS ? words * WORD : 0};
    name_blob(reader, FIELD(uintptr_t, start, vm->blob.name), blob);
    if (blob->kind == BLOB_INTERPRETER) {
        *interpreter = (Range){blob->start, blob->end};
        reader->interpreter.name = blob->name;
    }
    return blob->name;
}

// Releases keep a place either as an address, or as an offset from the blob.
static uintptr_t place(const Blob *blob, uintptr_t as_address, uintptr_t as_offset) {
    if (hotspot_knows(as_address)) return FIELD(uintptr_t, blob->start, as_address);
    return hotspot_knows(as_offset) ? blob->start + FIELD(uint32_t, blob->start, as_offset) : 0;
}

static uintptr_t code_start(const Hotspot *vm, const Blob *blob) {
    return place(blob, vm->blob.code, vm->blob.code_offset);
}

uintptr_t compiled_method(const Hotspot *vm, const Blob *blob) {
    return FIELD(uintptr_t, blob->start, vm->nmethod.method);
}

// Such code is entered from a loop in the interpreter, and not by a call.
static bool takes_over_loop(const Hotspot *vm, const Blob *blob) {
    return FIELD(int32_t, blob->start, vm->nmethod.entry_bci) >= 0;
}

uintptr_t compiled_entry(const Hotspot *vm, const Blob *blob) {
    if (takes_over_loop(vm, blob)) return FIELD(uintptr_t, blob->start, vm->nmethod.osr_entry);
    if (hotspot_knows(vm->nmethod.entry)) return FIELD(uintptr_t, blob->start, vm->nmethod.entry);
    return code_start(vm, blob) + FIELD(uint16_t, blob->start, vm->nmethod.entry_offset);
}

bool compiled_is_checking_receiver(const Hotspot *vm, const Blob *blob, uintptr_t pc) {
    return !takes_over_loop(vm, blob) && pc < compiled_entry(vm, blob);
}

uintptr_t compiled_stubs(const Hotspot *vm, const Blob *blob) {
    uintptr_t stubs = blob->start + FIELD(uint32_t, blob->start, vm->nmethod.stubs_offset);
    return stubs > code_start(vm, blob) ? stubs : blob->end;
}

bool compiled_is_optimized(const Hotspot *vm, const Blob *blob) {
    uint8_t tier = FIELD(uint8_t, blob->start, vm->nmethod.level);
    return tier < 1 || tier > 3;
}

ptrdiff_t compiled_original_pc_offset(const Hotspot *vm, const Blob *blob, uintptr_t pc) {
    if (pc != place(blob, vm->nmethod.deopt_handler, vm->nmethod.deopt_offset) &&
        pc != place(blob, vm->nmethod.handle_deopt_handler, vm->nmethod.handle_deopt_offset))
        return -1;
    return FIELD(int32_t, blob->start, vm->nmethod.original_pc_offset);
}

// From JDK 23 on, a method's tables are outside the code cache, and can be freed.
static uintptr_t table_at(const Hotspot *vm, const Blob *blob, uintptr_t offset) {
    uintptr_t base = hotspot_knows(vm->nmethod.immutable_data)
                         ? FIELD(uintptr_t, blob->start, vm->nmethod.immutable_data)
                         : blob->start;
    return base + FIELD(uint32_t, blob->start, offset);
}

static bool read_table(MethodReader *reader, uintptr_t address, void *out, size_t size) {
    if (!code_cache_contains(reader->methods->vm, address, size))
        return methods_copy(reader, address, out, size);
    memcpy(out, (const void *)address, size);
    return true;
}

static uintptr_t metadata_start(const Hotspot *vm, const Blob *blob) {
    uintptr_t start = blob->start;
    if (!hotspot_knows(vm->nmethod.metadata_offset))
        return FIELD(uintptr_t, start, vm->blob.mutable_data) +
               FIELD(uint32_t, start, vm->blob.relocation_size);
    if (hotspot_knows(vm->nmethod.immutable_data))
        return start + FIELD(uint32_t, start, vm->blob.data_offset) +
               FIELD(uint16_t, start, vm->nmethod.metadata_offset);
    return start + FIELD(uint32_t, start, vm->nmethod.metadata_offset);
}

// A site describes the instructions up to its pc. Zero if there is none, or it has no scope.
static uint32_t find_site(MethodReader *reader, const Blob *blob, uintptr_t pc) {
    const Hotspot *vm = reader->methods->vm;
    uintptr_t sites = table_at(vm, blob, vm->nmethod.sites_offset);
    uintptr_t end = table_at(vm, blob, vm->nmethod.sites_end_offset);
    size_t count = end > sites ? (end - sites) / vm->site.size : 0, low = 0;
    int32_t wanted = (int32_t)(pc - code_start(vm, blob)), offset;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        uintptr_t site = sites + middle * vm->site.size;
        if (!read_table(reader, site + vm->site.pc_offset, &offset, sizeof offset)) return 0;
        if (offset < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    uint32_t scope;
    uintptr_t address = sites + low * vm->site.size + vm->site.scope_offset;
    return low < count && read_table(reader, address, &scope, sizeof scope) ? scope : 0;
}

static bool decode_scope(MethodReader *reader, const Blob *blob, uint32_t offset, Scope *scope) {
    const Hotspot *vm = reader->methods->vm;
    uintptr_t address = compiled_method(vm, blob);
    *scope = (Scope){0};
    if (offset) {
        uintptr_t start = offset + (hotspot_knows(vm->nmethod.scopes)
                                        ? FIELD(uintptr_t, blob->start, vm->nmethod.scopes)
                                        : table_at(vm, blob, vm->nmethod.scopes_offset));
        uint8_t bytes[15] = {0};
        // The table may end sooner, and with it the readable memory.
        size_t size = sizeof bytes;
        while (size && !read_table(reader, start, bytes, size)) size--;
        Numbers numbers = {bytes, bytes + size};
        scope->caller = numbers_next(&numbers, vm);
        uintptr_t index = numbers_next(&numbers, vm);
        uint32_t bci_from_one = numbers_next(&numbers, vm);
        scope->bytecode_index = bci_from_one ? bci_from_one - 1 : 0;
        uintptr_t slot = metadata_start(vm, blob) + (index - 1) * WORD;
        if (!index || scope->caller >= offset || !read_table(reader, slot, &address, WORD))
            return false;
    }
    Method method;
    if (!methods_identify(reader, address, 0, &method)) return false;
    scope->method = method.id;
    return true;
}

// No two compilations share an id, so what is remembered under it never goes stale.
static bool find_scope(MethodReader *reader, const Blob *blob, MemoTopic topic, uintptr_t where,
                       Scope *scope) {
    const Hotspot *vm = reader->methods->vm;
    uint64_t id = FIELD(uint32_t, blob->start, vm->nmethod.id);
    uint64_t key = memo_key(topic, blob->start, id << 32 | (uint32_t)where);
    MemoValue known;
    if (memo_get(&reader->methods->memo, key, &known)) {
        *scope =
            (Scope){(NameId)known.first, (uint32_t)(known.first >> 32), (uint32_t)known.second};
        return true;
    }
    uint32_t offset = topic == MEMO_SITE ? find_site(reader, blob, where) : (uint32_t)where;
    if (!decode_scope(reader, blob, offset, scope)) return false;
    known = (MemoValue){(uint64_t)scope->bytecode_index << 32 | scope->method, scope->caller};
    memo_put(&reader->methods->memo, key, known);
    return true;
}

bool compiled_scope_at(MethodReader *reader, const Blob *blob, uintptr_t pc, Scope *scope) {
    return find_scope(reader, blob, pc ? MEMO_SITE : MEMO_SCOPE, pc, scope);
}

bool compiled_scope_caller(MethodReader *reader, const Blob *blob, Scope *scope) {
    return find_scope(reader, blob, MEMO_SCOPE, scope->caller, scope);
}

#endif
