#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/java_values.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "runtimes/jvm/agent.h"

static const struct {
    const char *descriptor, *name, *box;
} primitives[] = {
    {"Z", "boolean", "java/lang/Boolean"}, {"B", "byte", "java/lang/Byte"},
    {"C", "char", "java/lang/Character"},  {"S", "short", "java/lang/Short"},
    {"I", "int", "java/lang/Integer"},     {"J", "long", "java/lang/Long"},
    {"F", "float", "java/lang/Float"},     {"D", "double", "java/lang/Double"},
};

typedef struct {
    jclass type;
    jfieldID field;
} Holder;

static struct {
    Holder boxes[LENGTH(primitives)], constant, string;
    locale_t plain_locale;
} known;

static bool find_holder(JNIEnv *jni, Holder *holder, const char *name, const char *field,
                        const char *descriptor) {
    jclass type = CALL(FindClass, jni, name);
    if (!type || !(holder->type = CALL(NewGlobalRef, jni, type))) return false;
    return !field || (holder->field = CALL(GetFieldID, jni, type, field, descriptor));
}

bool java_values_prepare(JNIEnv *jni) {
    for (size_t index = 0; index < LENGTH(primitives); index++)
        if (!find_holder(jni, &known.boxes[index], primitives[index].box, "value",
                         primitives[index].descriptor))
            return false;
    known.plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return known.plain_locale && find_holder(jni, &known.string, "java/lang/String", NULL, NULL) &&
           find_holder(jni, &known.constant, "java/lang/Enum", "name", "Ljava/lang/String;");
}

__attribute__((format(printf, 2, 3))) static void append(char *text, const char *format, ...) {
    size_t size = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + size, JAVA_TEXT_SIZE - size, format, arguments);
    va_end(arguments);
}

// An array's outermost brackets hold `length`, unless that is negative.
static void append_type(char *text, Slice descriptor, jint length) {
    size_t dimensions = 0, start = strlen(text);
    for (; descriptor.size && *descriptor.at == '['; take(&descriptor, 1)) dimensions++;
    for (size_t index = 0; index < LENGTH(primitives); index++)
        if (slice_is(descriptor, primitives[index].descriptor))
            append(text, "%s", primitives[index].name);
    if (descriptor.size > 2) append(text, "%.*s", (int)descriptor.size - 2, descriptor.at + 1);
    for (char *slash = text + start; (slash = strchr(slash, '/'));) *slash = '.';
    for (; dimensions; dimensions--, length = -1)
        length < 0 ? append(text, "[]") : append(text, "[%d]", length);
}

void java_type_text(char text[JAVA_TEXT_SIZE], Slice descriptor) {
    *text = 0;
    append_type(text, descriptor, -1);
}

static bool is_surrogate(uint32_t code) {
    return code >> 11 == 0xd800 >> 11;
}

static void append_character(char *text, uint32_t code, char quote) {
    if (code == '\\' || (quote && code == (uint32_t)quote)) {
        append(text, "\\%c", (char)code);
    } else if (code == '\n' || code == '\r' || code == '\t') {
        append(text, "\\%c", code == '\n' ? 'n' : code == '\r' ? 'r' : 't');
    } else if (code < ' ' || (code >= 0x7f && code < 0xa0) || is_surrogate(code)) {
        append(text, "\\u%04x", code);
    } else {
        static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        append(text, "%c", (char)(leads[more] | code >> 6 * more));
        while (more--) append(text, "%c", (char)(0x80 | (code >> 6 * more & 0x3f)));
    }
}

static void append_string(char *text, JNIEnv *jni, jstring string, char quote) {
    jchar units[JAVA_TEXT_SIZE / 2];
    jsize count = CALL(GetStringLength, jni, string);
    if (count > (jsize)LENGTH(units)) count = LENGTH(units);
    CALL(GetStringRegion, jni, string, 0, count, units);
    if (jni_has_failed(jni)) return;
    for (jsize index = 0; index < count; index++) {
        uint32_t code = units[index];
        if (code >> 10 == 0xd800 >> 10 && index + 1 < count &&
            units[index + 1] >> 10 == 0xdc00 >> 10)
            code = 0x10000 + ((code & 0x3ff) << 10 | (units[++index] & 0x3ff));
        append_character(text, code, quote);
    }
}

void java_integer_text(char text[JAVA_TEXT_SIZE], char letter, int64_t value) {
    *text = 0;
    if (letter == 'Z' && (value == 0 || value == 1)) {
        append(text, value ? "true" : "false");
    } else if (letter == 'C' && value == (jchar)value) {
        append(text, "'");
        append_character(text, (uint32_t)value, '\'');
        append(text, "'");
    } else {
        append(text, "%" PRId64, value);
    }
}

// With the fewest digits that tell it from its neighbours. A JVM takes on the user's locale.
void java_real_text(char text[JAVA_TEXT_SIZE], char letter, double value) {
    *text = 0;
    if (!isfinite(value)) {
        append(text, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    locale_t locale = uselocale(known.plain_locale);
    for (int digits = letter == 'F' ? 6 : 15; digits <= 17; digits++) {
        (void)snprintf(text, JAVA_TEXT_SIZE, "%.*g", digits, value);
        if ((letter == 'F' ? strtof(text, NULL) : strtod(text, NULL)) == value) break;
    }
    uselocale(locale);
    if (!strpbrk(text, ".e")) append(text, ".0");
}

static void unbox(char *text, JNIEnv *jni, jobject box, jfieldID field, char letter) {
    if (letter == 'F' || letter == 'D')
        java_real_text(text, letter,
                       letter == 'F' ? CALL(GetFloatField, jni, box, field)
                                     : CALL(GetDoubleField, jni, box, field));
    else
        java_integer_text(text, letter,
                          letter == 'Z'   ? CALL(GetBooleanField, jni, box, field)
                          : letter == 'B' ? CALL(GetByteField, jni, box, field)
                          : letter == 'C' ? CALL(GetCharField, jni, box, field)
                          : letter == 'S' ? CALL(GetShortField, jni, box, field)
                          : letter == 'I' ? CALL(GetIntField, jni, box, field)
                                          : CALL(GetLongField, jni, box, field));
}

static void append_class_of(char *text, JNIEnv *jni, jobject object) {
    char *signature;
    if (CALL(GetClassSignature, agent.jvmti, CALL(GetObjectClass, jni, object), &signature, NULL))
        return;
    bool is_array = *signature == '[';
    if (!is_array) append(text, "<");
    append_type(text, slice_of(signature), is_array ? CALL(GetArrayLength, jni, object) : -1);
    if (!is_array) append(text, ">");
    jvmti_free(agent.jvmti, signature);
}

void java_object_text(char text[JAVA_TEXT_SIZE], JNIEnv *jni, jobject object) {
    *text = 0;
    if (!object) {
        append(text, "null");
        return;
    }
    if (CALL(IsInstanceOf, jni, object, known.string.type)) {
        append(text, "\"");
        append_string(text, jni, object, '"');
        append(text, "\"");
        return;
    }
    for (size_t index = 0; index < LENGTH(primitives); index++) {
        if (!CALL(IsInstanceOf, jni, object, known.boxes[index].type)) continue;
        unbox(text, jni, object, known.boxes[index].field, *primitives[index].descriptor);
        return;
    }
    jstring name = CALL(IsInstanceOf, jni, object, known.constant.type)
                       ? CALL(GetObjectField, jni, object, known.constant.field)
                       : NULL;
    if (name)
        append_string(text, jni, name, 0);
    else
        append_class_of(text, jni, object);
}

#endif
