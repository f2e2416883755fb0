#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/cpython/values.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORD = sizeof(uintptr_t), DEEPEST = 2, MOST_PLACES = 256, LONGEST_STRING = 64 };

// Bits of a type's flags. Subclasses have them too.
enum { HEAP_TYPE = 9, INT = 24, LIST, TUPLE, BYTES, STRING, DICT, CLASS = 31 };

// It has room for more than a value can have, so that `variables_add` marks the cut.
typedef struct {
    Reader *reader;
    size_t size;
    char text[VARIABLE_VALUE_SIZE + 1];
} Line;

static bool is_full(const Line *line) {
    return line->size == sizeof line->text - 1;
}

__attribute__((format(printf, 2, 3))) static void say(Line *line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line->text + line->size, sizeof line->text - line->size, format, arguments);
    va_end(arguments);
    line->size += strlen(line->text + line->size);
}

static bool has_flag(const Reader *reader, uintptr_t type, unsigned bit) {
    return word_at(reader, type + reader->layout->type_flags) >> bit & 1;
}

static void read_plain_name(const Reader *reader, uintptr_t type, char *name, size_t capacity) {
    uintptr_t text = word_at(reader, type + reader->layout->type_name);
    if (!view_string(reader->view, text, name, capacity)) copy_text(name, "?");
}

bool is_builtin_type(const Reader *reader, uintptr_t type, const char *name) {
    char its_name[16];
    read_plain_name(reader, type, its_name, sizeof its_name);
    return strcmp(its_name, name) == 0 && !has_flag(reader, type, HEAP_TYPE);
}

void name_type(Reader *reader, uintptr_t type, char name[VARIABLE_NAME_SIZE]) {
    char plain[VARIABLE_NAME_SIZE];
    read_plain_name(reader, type, plain, sizeof plain);
    size_t size = 0;
    if (has_flag(reader, type, HEAP_TYPE) && !strchr(plain, '.')) {
        uintptr_t dict = word_at(reader, type + reader->layout->type_dict);
        uintptr_t module = dict_find(reader, dict, "__module__");
        if (type_of(reader, module) == reader->build->string_type)
            size = read_string(reader, module, name, VARIABLE_NAME_SIZE);
        if (size + 1 + strlen(plain) >= VARIABLE_NAME_SIZE) size = 0;
        if (size && strcmp(name, "builtins") == 0) size = 0;
        if (size) name[size++] = '.';
    }
    copy_text(name + size, plain);
}

// The first word after an object's header: the size of most containers.
static uintptr_t size_of(const Reader *reader, uintptr_t object) {
    return word_at(reader, object + reader->layout->object_size);
}

static void say_int(Line *line, uintptr_t object) {
    enum { DIGIT_BITS = 30, MOST_DIGITS = 8, NEGATIVE = 2 };
    const Reader *reader = line->reader;
    uintptr_t head = size_of(reader, object);
    bool is_tagged = reader->layout->minor >= 12;
    bool is_negative = is_tagged ? (head & 3) == NEGATIVE : (intptr_t)head < 0;
    size_t count = is_tagged ? head >> 3 : is_negative ? -head : head;
    uint32_t digits[MOST_DIGITS];
    uintptr_t start = object + reader->layout->object_size + WORD;
    if (count > MOST_DIGITS || !view_read(reader->view, start, digits, count * sizeof *digits)) {
        say(line, "<int of about %zu bits>", count * DIGIT_BITS);
        return;
    }
    char text[10 * MOST_DIGITS + 1] = {0}, *first = text + sizeof text - 1;
    do {
        uint64_t rest = 0;
        for (size_t index = count; index-- > 0; rest %= 10) {
            rest = rest << DIGIT_BITS | digits[index] % (1U << DIGIT_BITS);
            digits[index] = (uint32_t)(rest / 10);
        }
        *--first = (char)('0' + rest);
        while (count && !digits[count - 1]) count--;
    } while (count);
    say(line, "%s%s", is_negative ? "-" : "", first);
}

// The shortest text that gives the number back.
static void say_float(Line *line, uintptr_t object) {
    double number = 0;
    VIEW_READ(line->reader->view, object + line->reader->layout->object_size, &number);
    char text[40];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number) break;
    }
    char *comma = strchr(text, ','); // of the program's locale
    if (comma) *comma = '.';
    say(line, "%s%s", text, strpbrk(text, ".en") ? "" : ".0");
}

static void say_quoted(Line *line, const char *text, size_t size, bool is_binary) {
    static const char plain[] = "\n\r\t\\'", escaped[] = "nrt\\'";
    say(line, is_binary ? "b'" : "'");
    for (size_t at = 0; at < size && !is_full(line); at++) {
        unsigned char byte = (unsigned char)text[at];
        const char *special = byte ? strchr(plain, byte) : NULL;
        if (special)
            say(line, "\\%c", escaped[special - plain]);
        else if (byte < ' ' || byte == 0x7f || (is_binary && byte > 0x7f))
            say(line, "\\x%02x", byte);
        else
            line->text[line->size++] = (char)byte;
    }
    line->text[line->size] = 0;
    say(line, "'");
}

static void say_string(Line *line, uintptr_t object) {
    const Reader *reader = line->reader;
    char text[LONGEST_STRING + 4];
    size_t size = read_string(reader, object, text, sizeof text), shown = 0;
    for (size_t at = 0; at < size; at++) shown += (text[at] & 0xc0) != 0x80;
    say_quoted(line, text, size, false);
    size_t length = word_at(reader, object + reader->layout->string_length);
    if (shown < length) say(line, "... (%zu characters)", length);
}

static void say_bytes(Line *line, uintptr_t object) {
    const Reader *reader = line->reader;
    char data[LONGEST_STRING / 4];
    size_t length = size_of(reader, object), size = length < sizeof data ? length : sizeof data;
    if (!view_read(reader->view, object + reader->layout->bytes_data, data, size)) size = 0;
    say_quoted(line, data, size, true);
    if (size < length) say(line, "... (%zu bytes)", length);
}

// NOLINTBEGIN(misc-no-recursion): `depth` ends it.
static void say_value(Line *line, uintptr_t object, unsigned depth);

static bool has_room_for_item(const Line *line, unsigned depth) {
    return depth < DEEPEST && line->size < VARIABLE_VALUE_SIZE / 2;
}

static void close_items(Line *line, size_t shown, size_t count, const char *bracket) {
    if (shown < count) say(line, "%s... %zu more", shown ? ", " : "", count - shown);
    say(line, "%s", bracket);
}

static void say_sequence(Line *line, uintptr_t object, bool is_list, unsigned depth) {
    const Reader *reader = line->reader;
    size_t count = size_of(reader, object), shown = 0;
    uintptr_t items = is_list ? word_at(reader, object + reader->layout->object_size + WORD)
                              : object + reader->layout->tuple_items;
    say(line, is_list ? "[" : "(");
    for (; shown < count && has_room_for_item(line, depth); shown++) {
        if (shown) say(line, ", ");
        say_value(line, word_at(reader, items + shown * WORD), depth + 1);
    }
    close_items(line, shown, count, is_list ? "]" : shown == 1 && count == 1 ? ",)" : ")");
}

static void say_dict(Line *line, uintptr_t object, unsigned depth) {
    size_t count = size_of(line->reader, object), shown = 0;
    uintptr_t key, value;
    say(line, "{");
    for (size_t place = 0; shown < count && place < MOST_PLACES && has_room_for_item(line, depth) &&
                           dict_item(line->reader, object, place, &key, &value);
         place++) {
        if (!value) continue;
        if (shown++) say(line, ", ");
        say_value(line, key, depth + 1);
        say(line, ": ");
        say_value(line, value, depth + 1);
    }
    close_items(line, shown, count, "}");
}

static void say_other(Line *line, uintptr_t object, uintptr_t type) {
    Reader *reader = line->reader;
    char name[VARIABLE_NAME_SIZE];
    bool is_class = has_flag(reader, type, CLASS);
    name_type(reader, is_class ? object : type, name);
    if (is_class)
        say(line, "<class %s>", name);
    else if (is_builtin_type(reader, type, "set") || is_builtin_type(reader, type, "frozenset"))
        say(line, "<%s of %zu>", name, (size_t)word_at(reader, object + reader->layout->set_size));
    else
        say(line, "<%s at 0x%" PRIxPTR ">", name, object);
}

static void say_value(Line *line, uintptr_t object, unsigned depth) {
    const Reader *reader = line->reader;
    uintptr_t type = type_of(reader, object);
    if (is_builtin_type(reader, type, "bool"))
        say(line,
            size_of(reader, object) >> (reader->layout->minor >= 12 ? 3 : 0) ? "True" : "False");
    else if (has_flag(reader, type, INT))
        say_int(line, object);
    else if (has_flag(reader, type, STRING))
        say_string(line, object);
    else if (has_flag(reader, type, BYTES))
        say_bytes(line, object);
    else if (has_flag(reader, type, LIST) || has_flag(reader, type, TUPLE))
        say_sequence(line, object, has_flag(reader, type, LIST), depth);
    else if (has_flag(reader, type, DICT))
        say_dict(line, object, depth);
    else if (is_builtin_type(reader, type, "float"))
        say_float(line, object);
    else if (is_builtin_type(reader, type, "NoneType"))
        say(line, "None");
    else
        say_other(line, object, type);
}
// NOLINTEND(misc-no-recursion)

void add_variable(Reader *reader, Variables *variables, bool is_argument, uintptr_t name,
                  uintptr_t value) {
    char its_name[VARIABLE_NAME_SIZE], type[VARIABLE_NAME_SIZE];
    Line line = {.reader = reader};
    read_string(reader, name, its_name, sizeof its_name);
    name_type(reader, type_of(reader, value), type);
    say_value(&line, value, 0);
    variables_add(variables, is_argument, its_name, type, line.text);
}

#endif
