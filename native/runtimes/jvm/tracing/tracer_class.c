#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/tracer_class.h"

#include "runtimes/jvm/tracing/instructions.h"

enum { LCONST_0 = 9, LSUB = 101, LCMP = 148, IFLT = 155, LRETURN = 173 };

// No instructions of the JVM's: a call of the clock, a call of the method's native partner, and the
// place where its one jump lands.
enum { CLOCK = 0x100, PARTNER, LANDING, TO_LANDING, END };

// clang-format off
#define IF_NO_CALL_SKIP OP_LLOAD, 0, LCONST_0, LCMP, OP_IFEQ, TO_LANDING
#define ADD(load, label_slot)                                                                      \
    {IF_NO_CALL_SKIP, OP_LLOAD, 0, load, 2, OP_LLOAD, label_slot, PARTNER,                         \
     LANDING, OP_LLOAD, 0, LRETURN, END}

static const struct Source {
    const char *name, *descriptor, *partner, *partner_descriptor;
    uint16_t code[32];
} sources[] = {
    {"begin", TRACER_BEGIN, NULL, NULL, {CLOCK, LRETURN, END}},
    {"end", TRACER_END, "open", TRACER_END,
     {CLOCK, OP_LSTORE, 5, OP_LLOAD, 5, OP_LLOAD, 1, LSUB, OP_LLOAD, 3, LCMP, IFLT, TO_LANDING,
      OP_ALOAD, 0, OP_LLOAD, 1, OP_LLOAD, 5, PARTNER, LRETURN,
      LANDING, LCONST_0, LRETURN, END}},
    {"add", TRACER_ADD("J"), "keep", TRACER_KEEP("J"), ADD(OP_LLOAD, 4)},
    {"add", TRACER_ADD("D"), "keep", TRACER_KEEP("D"), ADD(OP_DLOAD, 4)},
    {"add", TRACER_ADD(OBJECT_TYPE), "keep", TRACER_KEEP(OBJECT_TYPE), ADD(OP_ALOAD, 3)},
    {"finish", TRACER_FINISH, "submit", TRACER_FINISH,
     {IF_NO_CALL_SKIP, OP_LLOAD, 0, OP_LLOAD, 2, PARTNER, LANDING, OP_RETURN, END}},
};
// clang-format on

static void put_text(Output *output, Constants *constants, const char *text) {
    put_number(output, 2, constants_add_text(constants, slice_of(text)));
}

// Returns the landing's offset, or zero.
static size_t put_instructions(Output *output, Constants *constants, const struct Source *source) {
    size_t start = output->size, jump = 0, landing = 0;
    for (const uint16_t *each = source->code; *each != END; each++) {
        if (*each == TO_LANDING) {
            jump = put_number(output, 2, 0);
        } else if (*each == LANDING) {
            landing = output->size - start;
            set_number(output, jump, 2, output->size - jump + 1);
        } else if (*each == CLOCK) {
            put_number(output, 1, OP_INVOKESTATIC);
            put_number(output, 2,
                       constants_add_method(constants, "java/lang/System", "nanoTime", "()J"));
        } else if (*each == PARTNER) {
            put_number(output, 1, OP_INVOKESTATIC);
            put_number(output, 2,
                       constants_add_method(constants, TRACER_CLASS, source->partner,
                                            source->partner_descriptor));
        } else {
            put_number(output, 1, *each);
        }
    }
    return landing;
}

static void put_code(Output *output, Constants *constants, const struct Source *source) {
    enum { MOST_SLOTS = 7 };
    put_text(output, constants, "Code");
    size_t length = put_number(output, 4, 0);
    put_number(output, 2, MOST_SLOTS);
    put_number(output, 2, MOST_SLOTS);
    size_t code_length = put_number(output, 4, 0);
    size_t landing = put_instructions(output, constants, source);
    set_length(output, code_length);
    put_number(output, 2, 0); // handlers
    put_number(output, 2, landing > 0);
    if (landing) {
        put_text(output, constants, "StackMapTable");
        size_t table_length = put_number(output, 4, 0);
        put_number(output, 2, 1);
        put_number(output, 1, landing); // with the same types as at the start
        set_length(output, table_length);
    }
    set_length(output, length);
}

static void put_heading(Output *output, Constants *constants, unsigned access, const char *name,
                        const char *descriptor) {
    put_number(output, 2, access | ACCESS_STATIC);
    put_text(output, constants, name);
    put_text(output, constants, descriptor);
    put_number(output, 2, !(access & ACCESS_NATIVE));
}

void tracer_class_put(Output *output) {
    enum { JAVA_8 = 52 };
    Constants constants = {.count = 1};
    Output body = {0};
    put_number(&body, 2, ACCESS_PUBLIC | ACCESS_FINAL | ACCESS_SYNTHETIC);
    put_number(&body, 2, constants_add_class(&constants, slice_of(TRACER_CLASS)));
    put_number(&body, 2, constants_add_class(&constants, slice_of("java/lang/Object")));
    put_number(&body, 4, 0); // interfaces and fields
    size_t count = 0, count_place = put_number(&body, 2, 0);
    for (const struct Source *each = sources; each < sources + LENGTH(sources); each++) {
        put_heading(&body, &constants, ACCESS_PUBLIC, each->name, each->descriptor);
        put_code(&body, &constants, each);
        if (each->partner)
            put_heading(&body, &constants, ACCESS_PRIVATE | ACCESS_NATIVE, each->partner,
                        each->partner_descriptor);
        count += each->partner ? 2 : 1;
    }
    set_number(&body, count_place, 2, count);
    put_number(&body, 2, 0); // attributes

    put_number(output, 4, CLASS_MAGIC);
    put_number(output, 4, JAVA_8);
    constants_put(&constants, output);
    put(output, output_slice(&body));
    constants_free(&constants);
    free(body.bytes);
}

#endif
