#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/scopes.h"

#include <stdio.h>

#include "runtimes/jvm/tracing/flow.h"
#include "runtimes/jvm/tracing/labels.h"
#include "runtimes/jvm/tracing/tracer_class.h"

// Each needs a handler, so a method with more would be too long anyway.
enum { MOST_SCOPES = 2048 };

typedef struct {
    size_t start, end, slot;
    Member member;
    size_t label; // zero until it is needed
} Declaration;

typedef struct {
    Scopes *scopes;
    const MethodCode *method;
    bool has_variables, has_table, has_failed;
    Output declarations; // an array of them
} Search;

static void declare(Search *search, Declaration declaration) {
    put(&search->declarations, (Slice){(const uint8_t *)&declaration, sizeof declaration, false});
}

static void read_tables(Search *search) {
    const Constants *constants = &search->method->owner->constants;
    for (Slice rest = search->method->attributes; rest.size;) {
        Attribute table = take_attribute(&rest, constants);
        if (!slice_is(table.name, "LocalVariableTable")) continue;
        for (take(&table.body, 2); table.body.size;) {
            Declaration each = {.start = take_number(&table.body, 2)};
            each.end = each.start + take_number(&table.body, 2);
            each.member.name = constants_text(constants, take_number(&table.body, 2));
            each.member.descriptor = constants_text(constants, take_number(&table.body, 2));
            each.slot = take_number(&table.body, 2);
            declare(search, each);
            search->has_table = true;
        }
    }
}

// Without a table any slot may hold any kind. Only a parameter that stays as it is has a known
// type.
static void guess_table(Search *search, const bool *is_assigned) {
    enum { MOST_SLOTS = 256 };
    static const char *const plain_types[] = {"I", "J", "F", "D", OBJECT_TYPE};
    const MethodCode *method = search->method;
    Slice descriptor = method->member.descriptor, parameters = take_parameters(&descriptor);
    bool has_this = !(method->access & ACCESS_STATIC);
    for (size_t slot = 0, next = has_this; slot < method->max_locals && slot < MOST_SLOTS; slot++) {
        Declaration each = {.end = SIZE_MAX, .slot = slot};
        if (slot == next && parameters.size) {
            each.member.descriptor = take_descriptor(&parameters);
            next += kind_width(kind_of(each.member.descriptor));
            if (!is_assigned[slot]) declare(search, each);
        }
        if (has_this && !slot && !is_assigned[slot]) each.member.name = slice_of("this");
        for (size_t index = 0; index < LENGTH(plain_types); index++) {
            each.member.descriptor = slice_of(plain_types[index]);
            declare(search, each);
        }
    }
    if (method->max_locals > MOST_SLOTS) search->scopes->lacks_variables = true;
}

static size_t argument_slots(const MethodCode *method) {
    size_t count = !(method->access & ACCESS_STATIC);
    Slice descriptor = method->member.descriptor;
    for (Slice parameters = take_parameters(&descriptor); parameters.size;)
        count += kind_width(kind_of(take_descriptor(&parameters)));
    return count;
}

static size_t add_label(Search *search, const Declaration *declaration) {
    char number[32];
    (void)snprintf(number, sizeof number, "slot %zu", declaration->slot);
    Member member = declaration->member;
    if (!member.name.size) member.name = slice_of(number);
    bool is_argument = !declaration->start && declaration->slot < argument_slots(search->method);
    size_t index = labels_add(&search->method->owner->constants,
                              slice_of(is_argument ? ROLE_ARGUMENT : ROLE_LOCAL), member);
    if (index > UINT16_MAX) search->has_failed = true;
    return index;
}

// The first for a slot counts.
static void add_variable(Search *search, Scope *scope, Declaration *declaration, SlotKind kind) {
    Variable *place = scope->variables, *end = place + scope->count;
    while (place < end && place->slot < declaration->slot) place++;
    if (place < end && place->slot == declaration->slot) return;
    if (scope->count == MOST_VARIABLES) {
        search->scopes->lacks_variables = true;
        if (place == end--) return;
    } else {
        scope->count++;
    }
    if (!declaration->label) declaration->label = add_label(search, declaration);
    memmove(place + 1, place, (size_t)(end - place) * sizeof *place);
    *place = (Variable){(uint16_t)declaration->slot, kind, (uint32_t)declaration->label};
}

static void add_variables(Search *search, Scope *scope, const FlowStep *step) {
    size_t offset = step->instruction->offset;
    if (!search->has_table && !search->declarations.size) guess_table(search, step->is_assigned);
    Declaration *all = (Declaration *)search->declarations.bytes;
    for (size_t index = 0; index < search->declarations.size / sizeof *all; index++) {
        Declaration *each = &all[index];
        if (offset < each->start || offset >= each->end || each->slot >= search->method->max_locals)
            continue;
        SlotKind kind = kind_of(each->member.descriptor);
        if (kind != KIND_UNUSABLE && kind == step->before->slots[each->slot].kind)
            add_variable(search, scope, each, kind);
    }
}

static size_t number_of(Scopes *scopes, const Scope *scope) {
    for (size_t number = scopes->count; number; number--) {
        const Scope *other = &scopes->all[number - 1];
        if (other->is_this_unbuilt == scope->is_this_unbuilt && other->count == scope->count &&
            memcmp(other->variables, scope->variables, scope->count * sizeof(Variable)) == 0)
            return number;
    }
    Scope *all = scopes->count < MOST_SCOPES
                     ? realloc(scopes->all, (scopes->count + 1) * sizeof *all)
                     : NULL;
    if (!all) return 0;
    scopes->all = all;
    all[scopes->count++] = *scope;
    return scopes->count;
}

// A handler's frame must say that `this` is unbuilt, where it is. No frame fits the call that
// builds it, which is checked both before and after.
static void visit(void *context, const FlowStep *step) {
    Search *search = context;
    Scope scope = {.is_this_unbuilt = step->before->is_this_unbuilt};
    if (search->has_failed || step->builds_this ||
        (scope.is_this_unbuilt && step->before->slots[0].kind != KIND_UNBUILT_THIS))
        return;
    if (search->has_variables) add_variables(search, &scope, step);
    size_t number = number_of(search->scopes, &scope);
    search->scopes->numbers[step->instruction->offset] = (uint16_t)number;
    if (!number) search->has_failed = true;
}

bool scopes_find(Scopes *scopes, const MethodCode *method, bool has_variables) {
    *scopes = (Scopes){.numbers = calloc(method->instructions.size + 1, sizeof(uint16_t))};
    Search search = {.scopes = scopes, .method = method, .has_variables = has_variables};
    if (has_variables) read_tables(&search);
    bool is_found = scopes->numbers && flow_visit(method, visit, &search);
    free(search.declarations.bytes);
    return is_found && !search.has_failed && !search.declarations.has_failed;
}

void scopes_free(Scopes *scopes) {
    free(scopes->all);
    free(scopes->numbers);
}

#endif
