#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/stack_map.h"

static void append(StackMap *map, TypeList *list, unsigned kind, size_t detail) {
    if (list->count == list->capacity || kind > KIND_UNBUILT || detail > UINT16_MAX)
        map->rest.has_failed = true;
    else
        list->entries[list->count++] = (SlotType){(uint16_t)kind, (uint16_t)detail};
}

static void take_types(StackMap *map, TypeList *list, size_t count) {
    while (count-- && !map->rest.has_failed) {
        unsigned kind = take_number(&map->rest, 1);
        append(map, list, kind, kind >= KIND_OBJECT ? take_number(&map->rest, 2) : 0);
    }
}

static void append_parameters(StackMap *map, const MethodCode *method) {
    if (slice_is(method->member.name, "<init>"))
        append(map, &map->locals, KIND_UNBUILT_THIS, 0);
    else if (!(method->access & ACCESS_STATIC))
        append(map, &map->locals, KIND_OBJECT, method->owner->this_class);
    Slice descriptor = method->member.descriptor;
    for (Slice parameters = take_parameters(&descriptor); parameters.size;) {
        Slice type = take_descriptor(&parameters), name = type;
        if (take_number(&name, 1) == 'L')
            name = take(&name, name.size - 1);
        else
            name = type;
        SlotKind kind = kind_of(type);
        append(map, &map->locals, kind,
               kind == KIND_OBJECT ? constants_add_class(&method->owner->constants, name) : 0);
    }
    if (descriptor.has_failed) map->rest.has_failed = true;
}

static TypeList new_list(size_t capacity) {
    SlotType *entries = calloc(capacity + 1, sizeof *entries);
    return (TypeList){entries, 0, entries ? capacity : 0};
}

void stack_map_open(StackMap *map, const MethodCode *method) {
    *map = (StackMap){.locals = new_list(method->max_locals), .stack = new_list(method->max_stack)};
    for (Slice rest = method->attributes; rest.size;) {
        Attribute attribute = take_attribute(&rest, &method->owner->constants);
        if (method->owner->version < FIRST_VERSION_WITH_FRAMES ||
            !slice_is(attribute.name, "StackMapTable"))
            continue;
        map->rest = attribute.body;
        map->frames_left = take_number(&map->rest, 2);
    }
    append_parameters(map, method);
}

bool stack_map_next(StackMap *map) {
    enum { ONE_ITEM = 64, RESERVED = 128, ONE_ITEM_EXTENDED = 247, SAME_EXTENDED = 251 };
    if (!map->frames_left) return false;
    map->frames_left--;
    Slice *rest = &map->rest;
    size_t form = take_number(rest, 1);
    size_t distance = form < RESERVED ? form % ONE_ITEM : take_number(rest, 2);
    map->offset += distance + (map->frames_read++ > 0);
    map->stack.count = 0;
    if (form == FULL_FRAME) {
        map->locals.count = 0;
        take_types(map, &map->locals, take_number(rest, 2));
        take_types(map, &map->stack, take_number(rest, 2));
    } else if (form >= SAME_EXTENDED) {
        take_types(map, &map->locals, form - SAME_EXTENDED);
    } else if (form > ONE_ITEM_EXTENDED && SAME_EXTENDED - form <= map->locals.count) {
        map->locals.count -= SAME_EXTENDED - form;
    } else if (form < RESERVED || form == ONE_ITEM_EXTENDED) {
        take_types(map, &map->stack, form >= ONE_ITEM);
    } else {
        rest->has_failed = true;
    }
    return !rest->has_failed;
}

bool stack_map_close(StackMap *map) {
    free(map->locals.entries);
    free(map->stack.entries);
    return !map->rest.has_failed;
}

#endif
