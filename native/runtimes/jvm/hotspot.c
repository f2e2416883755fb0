#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/hotspot.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>

// Several rows for one member are its names in different releases. With no field, it is a size.
typedef struct {
    size_t member;
    const char *type, *field;
    bool is_optional;
} Row;

#define NEED(member, type, field)                                                                  \
    { offsetof(Hotspot, member), type, field, false }
#define WANT(member, type, field)                                                                  \
    { offsetof(Hotspot, member), type, field, true }

static const Row rows[] = {
    WANT(address_of.only_heap, "CodeCache", "_heap"),
    WANT(address_of.heaps, "CodeCache", "_heaps"),
    NEED(address_of.call_stub_return, "StubRoutines", "_call_stub_return_address"),
    NEED(address_of.thread_count, "Threads", "_number_of_threads"),
    NEED(address_of.release, "Abstract_VM_Version", "_vm_major_version"),
    NEED(address_of.counters, "PerfMemory", "_prologue"),
    WANT(address_of.flags, "Flag", "flags"),
    NEED(address_of.flags, "JVMFlag", "flags"),
    WANT(address_of.flag_count, "Flag", "numFlags"),
    NEED(address_of.flag_count, "JVMFlag", "numFlags"),
    WANT(array.length, "GenericGrowableArray", "_len"),
    NEED(array.length, "GrowableArrayBase", "_len"),
    NEED(array.items, "GrowableArray<int>", "_data"),
    NEED(heap.memory, "CodeHeap", "_memory"),
    NEED(heap.segment_map, "CodeHeap", "_segmap"),
    NEED(heap.segment_shift, "CodeHeap", "_log2_segment_size"),
    NEED(heap.low, "VirtualSpace", "_low"),
    NEED(heap.high, "VirtualSpace", "_high"),
    NEED(heap.block_is_used, "HeapBlock::Header", "_used"),
    NEED(heap.block_size, "HeapBlock", NULL),
    NEED(blob.name, "CodeBlob", "_name"),
    NEED(blob.size, "CodeBlob", "_size"),
    NEED(blob.frame_words, "CodeBlob", "_frame_size"),
    WANT(blob.code, "CodeBlob", "_code_begin"),
    WANT(blob.code_offset, "CodeBlob", "_code_offset"),
    NEED(blob.data_offset, "CodeBlob", "_data_offset"),
    WANT(blob.mutable_data, "CodeBlob", "_mutable_data"),
    WANT(blob.relocation_size, "CodeBlob", "_relocation_size"),
    WANT(nmethod.method, "CompiledMethod", "_method"),
    NEED(nmethod.method, "nmethod", "_method"),
    NEED(nmethod.id, "nmethod", "_compile_id"),
    NEED(nmethod.level, "nmethod", "_comp_level"),
    NEED(nmethod.entry_bci, "nmethod", "_entry_bci"),
    WANT(nmethod.entry, "nmethod", "_verified_entry_point"),
    WANT(nmethod.entry_offset, "nmethod", "_verified_entry_offset"),
    NEED(nmethod.osr_entry, "nmethod", "_osr_entry_point"),
    NEED(nmethod.stubs_offset, "nmethod", "_stub_offset"),
    WANT(nmethod.deopt_handler, "CompiledMethod", "_deopt_handler_begin"),
    WANT(nmethod.deopt_offset, "nmethod", "_deoptimize_offset"),
    WANT(nmethod.deopt_offset, "nmethod", "_deopt_handler_offset"),
    WANT(nmethod.handle_deopt_handler, "CompiledMethod", "_deopt_mh_handler_begin"),
    WANT(nmethod.handle_deopt_offset, "nmethod", "_deoptimize_mh_offset"),
    WANT(nmethod.handle_deopt_offset, "nmethod", "_deopt_mh_handler_offset"),
    NEED(nmethod.original_pc_offset, "nmethod", "_orig_pc_offset"),
    WANT(nmethod.immutable_data, "nmethod", "_immutable_data"),
    NEED(nmethod.sites_offset, "nmethod", "_scopes_pcs_offset"),
    WANT(nmethod.sites_end_offset, "nmethod", "_dependencies_offset"),
    NEED(nmethod.sites_end_offset, "nmethod", "_scopes_data_offset"),
    WANT(nmethod.scopes, "CompiledMethod", "_scopes_data_begin"),
    WANT(nmethod.scopes_offset, "nmethod", "_scopes_data_offset"),
    WANT(nmethod.metadata_offset, "nmethod", "_metadata_offset"),
    NEED(site.pc_offset, "PcDesc", "_pc_offset"),
    NEED(site.scope_offset, "PcDesc", "_scope_decode_offset"),
    NEED(site.size, "PcDesc", NULL),
    NEED(method.body, "Method", "_constMethod"),
    NEED(method.modifiers, "Method", "_access_flags"),
    NEED(method.size, "Method", NULL),
    NEED(body.pool, "ConstMethod", "_constants"),
    NEED(body.words, "ConstMethod", "_constMethod_size"),
    WANT(body.flags, "ConstMethod", "_flags"),
    NEED(body.flags, "ConstMethod", "_flags._flags"),
    NEED(body.code_size, "ConstMethod", "_code_size"),
    NEED(body.name_index, "ConstMethod", "_name_index"),
    NEED(body.descriptor_index, "ConstMethod", "_signature_index"),
    NEED(body.size, "ConstMethod", NULL),
    NEED(pool.holder, "ConstantPool", "_pool_holder"),
    NEED(pool.length, "ConstantPool", "_length"),
    NEED(pool.size, "ConstantPool", NULL),
    NEED(pool.class_name, "Klass", "_name"),
    NEED(pool.symbol_length, "Symbol", "_length"),
    NEED(pool.symbol_text, "Symbol", "_body"),
    NEED(thread.anchor, "JavaThread", "_anchor"),
    NEED(thread.deoptimized_frames, "JavaThread", "_vframe_array_head"),
    WANT(thread.os_thread, "JavaThread", "_osthread"),
    NEED(thread.os_thread, "Thread", "_osthread"),
    NEED(thread.tid, "OSThread", "_thread_id"),
    NEED(anchor.sp, "JavaFrameAnchor", "_last_Java_sp"),
    NEED(anchor.pc, "JavaFrameAnchor", "_last_Java_pc"),
    WANT(anchor.fp, "JavaFrameAnchor", "_last_Java_fp"),
    NEED(anchor.in_call_wrapper, "JavaCallWrapper", "_anchor"),
    WANT(flag.name, "Flag", "_name"),
    NEED(flag.name, "JVMFlag", "_name"),
    WANT(flag.value, "Flag", "_addr"),
    NEED(flag.value, "JVMFlag", "_addr"),
    WANT(flag.origin, "Flag", "_flags"),
    NEED(flag.origin, "JVMFlag", "_flags"),
    WANT(flag.size, "Flag", NULL),
    NEED(flag.size, "JVMFlag", NULL),
    NEED(counter.first, "PerfDataPrologue", "entry_offset"),
    NEED(counter.count, "PerfDataPrologue", "num_entries"),
    NEED(counter.length, "PerfDataEntry", "entry_length"),
    NEED(counter.name, "PerfDataEntry", "name_offset"),
    NEED(counter.value, "PerfDataEntry", "data_offset"),
};

typedef struct {
    char path[PATH_MAX];
    Range text, unwind_tables;
} LoadedJvm;

static int note_jvm(struct dl_phdr_info *loaded, size_t size, void *result) {
    (void)size;
    LoadedJvm *found = result;
    const char *name = strrchr(loaded->dlpi_name, '/');
    if (!name || strcmp(name, "/libjvm.so") != 0) return false;
    uintptr_t tables = 0;
    for (size_t index = 0; index < loaded->dlpi_phnum; index++)
        if (loaded->dlpi_phdr[index].p_type == PT_GNU_EH_FRAME)
            tables = loaded->dlpi_addr + loaded->dlpi_phdr[index].p_vaddr;
    for (size_t index = 0; index < loaded->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &loaded->dlpi_phdr[index];
        uintptr_t start = loaded->dlpi_addr + segment->p_vaddr;
        Range range = {start, start + segment->p_memsz};
        if (segment->p_type != PT_LOAD) continue;
        if (segment->p_flags & PF_X) found->text = range;
        if (segment->p_flags & PF_R && range_has(range, tables)) found->unwind_tables = range;
    }
    return snprintf(found->path, PATH_MAX, "%s", loaded->dlpi_name) < PATH_MAX;
}

bool hotspot_find(Hotspot *vm) {
    LoadedJvm found = {0};
    if (!dlopen || !dl_iterate_phdr(note_jvm, &found)) return false;
    vm->text = found.text;
    vm->unwind_tables = found.unwind_tables;
    vm->memory = own_memory(0);
    vm->library = dlopen(found.path, RTLD_LAZY | RTLD_NOLOAD);
    return vm->library;
}

// One of the exported tables, whose own layout is exported too.
typedef struct {
    uintptr_t first, stride, type;
} Table;

static uintptr_t exported(const Hotspot *vm, const char *name) {
    const uintptr_t *value = dlsym(vm->library, name);
    return value ? *value : 0;
}

static const char *text_at(uintptr_t entry, uintptr_t offset) {
    return (const char *)FIELD(uintptr_t, entry, offset);
}

// The first entry for `type` from `entry` on, or zero.
static uintptr_t find_type(const Table *table, uintptr_t entry, const char *type) {
    for (; entry && text_at(entry, table->type); entry += table->stride)
        if (strcmp(text_at(entry, table->type), type) == 0) return entry;
    return 0;
}

typedef struct {
    Table types, fields;
    uintptr_t size, name, is_static, offset, address;
} Tables;

static uintptr_t look_up(const Tables *tables, const Row *row) {
    if (!row->field) {
        uintptr_t entry = find_type(&tables->types, tables->types.first, row->type);
        return entry ? FIELD(uintptr_t, entry, tables->size) : UINTPTR_MAX;
    }
    const Table *fields = &tables->fields;
    for (uintptr_t entry = fields->first; (entry = find_type(fields, entry, row->type));
         entry += fields->stride) {
        if (strcmp(text_at(entry, tables->name), row->field) != 0) continue;
        bool is_static = FIELD(int32_t, entry, tables->is_static);
        return FIELD(uintptr_t, entry, is_static ? tables->address : tables->offset);
    }
    return UINTPTR_MAX;
}

static uintptr_t *member_of(Hotspot *vm, const Row *row) {
    return (uintptr_t *)((char *)vm + row->member);
}

static const char *missing_alternative(const Hotspot *vm) {
    const struct {
        uintptr_t one, other;
        const char *name;
    } pairs[] = {
        {vm->address_of.only_heap, vm->address_of.heaps, "_heaps"},
        {vm->blob.code, vm->blob.code_offset, "_code_offset"},
        {vm->nmethod.entry, vm->nmethod.entry_offset, "_verified_entry_offset"},
        {vm->nmethod.deopt_handler, vm->nmethod.deopt_offset, "_deopt_handler_offset"},
        {vm->nmethod.scopes, vm->nmethod.scopes_offset, "_scopes_data_offset"},
        {vm->nmethod.metadata_offset, vm->blob.mutable_data, "_mutable_data"},
        {vm->nmethod.metadata_offset, vm->blob.relocation_size, "_relocation_size"},
    };
    for (size_t index = 0; index < LENGTH(pairs); index++)
        if (!hotspot_knows(pairs[index].one) && !hotspot_knows(pairs[index].other))
            return pairs[index].name;
    return NULL;
}

const char *hotspot_read_layout(Hotspot *vm) {
    const Tables tables = {
        {exported(vm, "gHotSpotVMTypes"), exported(vm, "gHotSpotVMTypeEntryArrayStride"),
         exported(vm, "gHotSpotVMTypeEntryTypeNameOffset")},
        {exported(vm, "gHotSpotVMStructs"), exported(vm, "gHotSpotVMStructEntryArrayStride"),
         exported(vm, "gHotSpotVMStructEntryTypeNameOffset")},
        exported(vm, "gHotSpotVMTypeEntrySizeOffset"),
        exported(vm, "gHotSpotVMStructEntryFieldNameOffset"),
        exported(vm, "gHotSpotVMStructEntryIsStaticOffset"),
        exported(vm, "gHotSpotVMStructEntryOffsetOffset"),
        exported(vm, "gHotSpotVMStructEntryAddressOffset")};
    if (!tables.fields.first) return "gHotSpotVMStructs";
    for (const Row *row = rows; row < rows + LENGTH(rows); row++) *member_of(vm, row) = UINTPTR_MAX;
    for (const Row *row = rows; row < rows + LENGTH(rows); row++) {
        uintptr_t *member = member_of(vm, row);
        if (!hotspot_knows(*member)) *member = look_up(&tables, row);
        if (!hotspot_knows(*member) && !row->is_optional)
            return row->field ? row->field : row->type;
    }
    Dl_info image;
    vm->image = dladdr((void *)tables.fields.first, &image) ? (uintptr_t)image.dli_fbase : 0;
    vm->is_jdk8 = hotspot_knows(vm->address_of.only_heap);
    vm->numbers_avoid_zero = hotspot_release(vm) >= 20;
    return missing_alternative(vm);
}

// Zero if there is none.
static uintptr_t find_flag(const Hotspot *vm, const char *name) {
    uintptr_t flag = FIELD(uintptr_t, vm->address_of.flags, 0);
    for (size_t left = FIELD(size_t, vm->address_of.flag_count, 0); left; left--) {
        const char *its_name = text_at(flag, vm->flag.name);
        if (its_name && strcmp(its_name, name) == 0) return flag;
        flag += vm->flag.size;
    }
    return 0;
}

bool *hotspot_unset_flag(const Hotspot *vm, const char *name) {
    enum { ORIGIN_BITS = 0xf };
    uintptr_t flag = find_flag(vm, name);
    if (!flag || FIELD(int32_t, flag, vm->flag.origin) & ORIGIN_BITS) return NULL;
    return (bool *)FIELD(uintptr_t, flag, vm->flag.value);
}

bool hotspot_is_flag_on(const Hotspot *vm, const char *name) {
    uintptr_t flag = find_flag(vm, name);
    return flag && FIELD(bool, FIELD(uintptr_t, flag, vm->flag.value), 0);
}

// By copying, since an exiting JVM frees its counters.
static uintptr_t read_count(const Hotspot *vm, uintptr_t address) {
    uint32_t count;
    return memory_read(&vm->memory, address, &count, sizeof count) ? count : 0;
}

uintptr_t hotspot_counter(const Hotspot *vm, const char *name) {
    uintptr_t prologue = FIELD(uintptr_t, vm->address_of.counters, 0);
    char its_name[64];
    size_t size = strlen(name) + 1;
    if (!prologue || size > sizeof its_name) return 0;
    uintptr_t entry = prologue + read_count(vm, prologue + vm->counter.first);
    for (size_t left = read_count(vm, prologue + vm->counter.count); left; left--) {
        uintptr_t name_address = entry + read_count(vm, entry + vm->counter.name);
        if (memory_read(&vm->memory, name_address, its_name, size) && !memcmp(its_name, name, size))
            return entry + read_count(vm, entry + vm->counter.value);
        entry += read_count(vm, entry + vm->counter.length);
    }
    return 0;
}

#endif
