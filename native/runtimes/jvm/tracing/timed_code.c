#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/timed_code.h"

#include "runtimes/jvm/tracing/instructions.h"
#include "runtimes/jvm/tracing/labels.h"
#include "runtimes/jvm/tracing/scopes.h"
#include "runtimes/jvm/tracing/stack_map.h"
#include "runtimes/jvm/tracing/tracer_class.h"

// HotSpot only ever interprets a longer method.
enum { LONGEST_COMPILED = 8000 };

// The constants that the added code uses.
typedef struct {
    size_t threshold, label, begin, end, finish, add_long, add_double, add_object;
} Links;

typedef struct {
    const MethodCode *method;
    Constants *constants;
    Scopes scopes;
    Links links;
    Output *output;
    size_t code_start;
    // New offsets: for each old one, of its instruction or the exit code before that; and for each
    // scope's number, of its handler.
    size_t *moved, *handlers;
} Job;

static size_t here(const Job *job) {
    return job->output->size - job->code_start;
}

static size_t moved(Job *job, size_t offset) {
    if (offset <= job->method->instructions.size) return job->moved[offset];
    job->output->has_failed = true;
    return 0;
}

static void put_linked(Job *job, unsigned opcode, size_t constant) {
    put_number(job->output, 1, opcode);
    put_number(job->output, 2, constant);
}

static void put_access(Job *job, unsigned opcode, size_t slot) {
    bool is_wide = slot > UINT8_MAX;
    if (is_wide) put_number(job->output, 1, OP_WIDE);
    put_number(job->output, 1, opcode);
    put_number(job->output, is_wide ? 2 : 1, slot);
}

static void put_variable(Job *job, Variable variable) {
    static const uint8_t loads[] = {[KIND_INT] = OP_ILOAD,
                                    [KIND_FLOAT] = OP_FLOAD,
                                    [KIND_DOUBLE] = OP_DLOAD,
                                    [KIND_LONG] = OP_LLOAD,
                                    [KIND_OBJECT] = OP_ALOAD};
    SlotKind kind = variable.kind;
    put_access(job, loads[kind], variable.slot);
    if (kind == KIND_INT) put_number(job->output, 1, OP_I2L);
    if (kind == KIND_FLOAT) put_number(job->output, 1, OP_F2D);
    put_linked(job, OP_LDC2_W, variable.label);
    put_linked(job, OP_INVOKESTATIC,
               kind == KIND_OBJECT                     ? job->links.add_object
               : kind == KIND_INT || kind == KIND_LONG ? job->links.add_long
                                                       : job->links.add_double);
}

// `thrown` is the instruction that pushes the exception, or null.
static void put_exit(Job *job, unsigned thrown, size_t scope_number) {
    const Scope *scope = &job->scopes.all[scope_number - 1];
    put_number(job->output, 1, thrown);
    put_access(job, OP_LLOAD, job->method->max_locals);
    put_linked(job, OP_LDC2_W, job->links.threshold);
    put_linked(job, OP_INVOKESTATIC, job->links.end);
    for (size_t index = 0; index < scope->count; index++)
        put_variable(job, scope->variables[index]);
    put_linked(job, OP_LDC2_W, job->links.label);
    put_linked(job, OP_INVOKESTATIC, job->links.finish);
}

static void put_jumping(Job *job, const Instruction *instruction, bool knows_targets) {
    Output *output = job->output;
    int64_t origin = (int64_t)here(job);
    put_number(output, 1, instruction->opcode);
    if (instruction->opcode == OP_TABLESWITCH || instruction->opcode == OP_LOOKUPSWITCH)
        put_number(output, -here(job) % 4, 0);
    size_t operands = output->size, size = instruction->jump_size;
    put(output, instruction->operands);
    for (size_t jump = 0; knows_targets && jump < instruction->jump_count; jump++) {
        int64_t distance = (int64_t)moved(job, instruction_target(instruction, jump)) - origin;
        if (size == 2 && distance != (int16_t)distance) output->has_failed = true;
        set_number(output, operands + instruction_jump_place(instruction, jump), size,
                   size == 2 ? (uint16_t)distance : (uint32_t)distance);
    }
}

// The scope whose handler guards the instruction, or zero.
static size_t guard_of(const Job *job, const Instruction *instruction) {
    return instruction_is_return(instruction) ? 0 : job->scopes.numbers[instruction->offset];
}

// Done twice, since jumps go forward too. Both times all comes to the same place.
static void put_instructions(Job *job, bool knows_targets) {
    Slice code = job->method->instructions;
    job->output->size = job->code_start;
    put_linked(job, OP_INVOKESTATIC, job->links.begin);
    put_access(job, OP_LSTORE, job->method->max_locals);
    for (Instruction each = {0}; instruction_next(&each, code);) {
        for (size_t index = 0; index < each.bytes.size; index++)
            job->moved[each.offset + index] = here(job);
        size_t scope = job->scopes.numbers[each.offset];
        if (guard_of(job, &each))
            job->handlers[scope] = SIZE_MAX;
        else if (scope)
            put_exit(job, OP_ACONST_NULL, scope);
        if (each.jump_count)
            put_jumping(job, &each, knows_targets);
        else
            put(job->output, each.bytes);
    }
    job->moved[code.size] = here(job);
    for (size_t scope = 1; scope <= job->scopes.count; scope++) {
        if (!job->handlers[scope]) continue;
        job->handlers[scope] = here(job);
        put_exit(job, OP_DUP, scope);
        put_number(job->output, 1, OP_ATHROW);
    }
}

static void put_handler(Job *job, size_t start, size_t end, size_t new_target, size_t caught) {
    put_number(job->output, 2, moved(job, start));
    put_number(job->output, 2, moved(job, end));
    put_number(job->output, 2, new_target);
    put_number(job->output, 2, caught);
}

static void put_handlers(Job *job) {
    enum { HANDLER_SIZE = 8 };
    size_t place = put_number(job->output, 2, 0), start = 0, guard = 0;
    for (Slice rest = job->method->handlers; rest.size;) {
        Handler own = take_handler(&rest);
        put_handler(job, own.start, own.end, moved(job, own.target), own.caught);
    }
    Instruction each = {0};
    for (bool has_more = true; has_more;) {
        has_more = instruction_next(&each, job->method->instructions);
        size_t next_guard = has_more ? guard_of(job, &each) : 0;
        if (next_guard == guard) continue;
        if (guard) put_handler(job, start, each.offset, job->handlers[guard], 0);
        start = each.offset;
        guard = next_guard;
    }
    set_number(job->output, place, 2, (job->output->size - place - 2) / HANDLER_SIZE);
}

static void put_type(Job *job, SlotKind kind, size_t detail) {
    put_number(job->output, 1, kind);
    if (kind >= KIND_OBJECT)
        put_number(job->output, 2, kind == KIND_UNBUILT ? moved(job, detail) : detail);
}

static void put_frame(Job *job, size_t distance, const TypeList *locals, const TypeList *stack) {
    Output *output = job->output;
    put_number(output, 1, FULL_FRAME);
    put_number(output, 2, distance);
    size_t place = put_number(output, 2, 0), count = 0;
    for (size_t slot = 0; slot < job->method->max_locals; count++) {
        SlotType type = count < locals->count ? locals->entries[count] : (SlotType){0};
        put_type(job, type.kind, type.detail);
        slot += kind_width(type.kind);
    }
    put_type(job, KIND_LONG, 0);
    set_number(output, place, 2, count + 1);
    put_number(output, 2, stack->count);
    for (size_t index = 0; index < stack->count; index++)
        put_type(job, stack->entries[index].kind, stack->entries[index].detail);
}

static SlotType object_type(Job *job, const char *name) {
    size_t index = constants_add_class(job->constants, slice_of(name));
    if (index > UINT16_MAX) job->output->has_failed = true;
    return (SlotType){KIND_OBJECT, (uint16_t)index};
}

static void list_scope(Job *job, const Scope *scope, TypeList *locals) {
    size_t slot = locals->count = scope->is_this_unbuilt;
    if (scope->is_this_unbuilt) locals->entries[0] = (SlotType){KIND_UNBUILT_THIS, 0};
    for (const Variable *each = scope->variables; each < scope->variables + scope->count; each++) {
        for (; slot < each->slot; slot++) locals->entries[locals->count++] = (SlotType){0};
        locals->entries[locals->count++] = each->kind == KIND_OBJECT
                                               ? object_type(job, "java/lang/Object")
                                               : (SlotType){each->kind, 0};
        slot += kind_width(each->kind);
    }
}

static void put_stack_map(Job *job) {
    Output *output = job->output;
    put_number(output, 2, constants_add_text(job->constants, slice_of("StackMapTable")));
    size_t length = put_number(output, 4, 0), place = put_number(output, 2, 0);
    size_t count = 0, next = 0;
    StackMap map;
    for (stack_map_open(&map, job->method); stack_map_next(&map); count++) {
        put_frame(job, moved(job, map.offset) - next, &map.locals, &map.stack);
        next = moved(job, map.offset) + 1;
    }
    SlotType thrown = object_type(job, "java/lang/Throwable");
    for (size_t scope = 1; map.locals.entries && scope <= job->scopes.count; scope++) {
        if (!job->handlers[scope]) continue;
        list_scope(job, &job->scopes.all[scope - 1], &map.locals);
        put_frame(job, job->handlers[scope] - next, &map.locals, &(TypeList){&thrown, 1, 1});
        next = job->handlers[scope] + 1;
        count++;
    }
    if (!stack_map_close(&map) || !map.locals.entries) output->has_failed = true;
    set_number(output, place, 2, count);
    set_length(output, length);
}

// What starts with the method still does.
static size_t moved_mark(Job *job, size_t offset) {
    return offset ? moved(job, offset) : 0;
}

// Handlers serve many lines, so they get the first.
static void put_lines(Job *job, Slice table) {
    Output *output = job->output;
    size_t count = take_number(&table, 2), place = put_number(output, 2, count);
    size_t handlers = job->moved[job->method->instructions.size], first_line = 0;
    while (table.size) {
        size_t offset = take_number(&table, 2), line = take_number(&table, 2);
        put_number(output, 2, moved_mark(job, offset));
        put_number(output, 2, line);
        if (!offset) first_line = line;
    }
    bool has_handlers = false;
    for (size_t scope = 1; scope <= job->scopes.count; scope++)
        if (job->handlers[scope]) has_handlers = true;
    if (!first_line || !has_handlers) return;
    put_number(output, 2, handlers);
    put_number(output, 2, first_line);
    set_number(output, place, 2, count + 1);
}

static void put_variable_table(Job *job, Slice table) {
    for (put(job->output, take(&table, 2)); table.size;) {
        size_t start = take_number(&table, 2), end = start + take_number(&table, 2);
        put_number(job->output, 2, moved_mark(job, start));
        put_number(job->output, 2, moved_mark(job, end) - moved_mark(job, start));
        put(job->output, take(&table, 6));
    }
}

// Any other attribute of code, such as its type annotations, would have stale offsets. The JVM
// ignores them all, and so they are left out.
static void put_attributes(Job *job) {
    Output *output = job->output;
    size_t count = job->method->owner->version >= FIRST_VERSION_WITH_FRAMES;
    size_t place = put_number(output, 2, 0);
    if (count) put_stack_map(job);
    for (Slice rest = job->method->attributes; rest.size;) {
        Attribute attribute = take_attribute(&rest, job->constants);
        bool has_lines = slice_is(attribute.name, "LineNumberTable");
        if (!has_lines && !slice_is(attribute.name, "LocalVariableTable") &&
            !slice_is(attribute.name, "LocalVariableTypeTable"))
            continue;
        put_number(output, 2, attribute.name_index);
        size_t length = put_number(output, 4, 0);
        (has_lines ? put_lines : put_variable_table)(job, attribute.body);
        set_length(output, length);
        count++;
    }
    set_number(output, place, 2, count);
}

static Timing put_code(Job *job) {
    enum { STACK_OF_EXIT = 6 };
    const MethodCode *method = job->method;
    Output *output = job->output;
    put_number(output, 2, (method->max_stack ? method->max_stack : 1) + STACK_OF_EXIT);
    put_number(output, 2, method->max_locals + 2);
    size_t length = put_number(output, 4, 0);
    job->code_start = output->size;
    put_instructions(job, false);
    put_instructions(job, true);
    size_t size = here(job);
    set_length(output, length);
    put_handlers(job);
    put_attributes(job);
    if (output->has_failed || size > UINT16_MAX) return TIMING_TOO_LARGE;
    if (size > LONGEST_COMPILED && method->instructions.size <= LONGEST_COMPILED &&
        !slice_is(method->member.name, "<clinit>"))
        return TIMING_STOPS_COMPILATION;
    return job->scopes.lacks_variables ? TIMED_WITH_SOME_VARIABLES : TIMED;
}

static Links add_links(const MethodCode *method, uint64_t threshold_ns, bool has_variables) {
    Constants *constants = &method->owner->constants;
    Slice owner = constants_class_name(constants, method->owner->this_class);
    Links links = {.label = labels_add(constants, owner, method->member)};
    links.threshold =
        constants_add_long(constants, threshold_ns < INT64_MAX ? threshold_ns : INT64_MAX);
    links.begin = constants_add_method(constants, TRACER_CLASS, "begin", TRACER_BEGIN);
    links.end = constants_add_method(constants, TRACER_CLASS, "end", TRACER_END);
    links.finish = constants_add_method(constants, TRACER_CLASS, "finish", TRACER_FINISH);
    if (!has_variables) return links;
    links.add_long = constants_add_method(constants, TRACER_CLASS, "add", TRACER_ADD("J"));
    links.add_double = constants_add_method(constants, TRACER_CLASS, "add", TRACER_ADD("D"));
    links.add_object =
        constants_add_method(constants, TRACER_CLASS, "add", TRACER_ADD(OBJECT_TYPE));
    return links;
}

Timing timed_code_put(Output *output, const MethodCode *method, uint64_t threshold_ns,
                      bool has_variables) {
    Job job = {.method = method, .constants = &method->owner->constants, .output = output};
    job.links = add_links(method, threshold_ns, has_variables);
    Timing timing = TIMING_NOT_UNDERSTOOD;
    if (scopes_find(&job.scopes, method, has_variables)) {
        job.moved = calloc(method->instructions.size + 1, sizeof(size_t));
        job.handlers = calloc(job.scopes.count + 1, sizeof(size_t));
        timing = job.moved && job.handlers ? put_code(&job) : TIMING_TOO_LARGE;
    }
    free(job.moved);
    free(job.handlers);
    scopes_free(&job.scopes);
    return timing;
}

#endif
