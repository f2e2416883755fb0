#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/amounts.h"

#include <string.h>

#include "sampler/kernel.h"

typedef struct {
    AmountKind kind;
    const char *name;
    uint64_t factor;
} Unit;

static const Unit units[] = {
    {AMOUNT_TIME, "ns", 1},
    {AMOUNT_TIME, "us", 1000},
    {AMOUNT_TIME, "ms", NS_PER_MS},
    {AMOUNT_TIME, "s", NS_PER_SECOND},
    {AMOUNT_TIME, "m", 60 * NS_PER_SECOND},
    {AMOUNT_TIME, "h", 3600 * NS_PER_SECOND},
    {AMOUNT_TIME, "d", 86400 * NS_PER_SECOND},
    {AMOUNT_SIZE, "b", 1},
    {AMOUNT_SIZE, "k", 1 << 10},
    {AMOUNT_SIZE, "m", 1 << 20},
    {AMOUNT_SIZE, "g", 1 << 30},
    {AMOUNT_SIZE, "kib", 1 << 10},
    {AMOUNT_SIZE, "mib", 1 << 20},
    {AMOUNT_SIZE, "gib", 1 << 30},
    {AMOUNT_SIZE, "kb", 1000},
    {AMOUNT_SIZE, "mb", 1000000},
    {AMOUNT_SIZE, "gb", 1000000000},
    {AMOUNT_COUNT, "k", 1000},
    {AMOUNT_COUNT, "m", 1000000},
    {AMOUNT_COUNT, "g", 1000000000},
};

// Unlike strcasecmp, whatever the program's locale. `name` has only letters.
static bool spells(const char *text, const char *name) {
    while (*name && (*text | ('a' - 'A')) == *name) text++, name++;
    return !*text && !*name;
}

// Zero if there is no such unit.
static uint64_t factor_of(const char *name, AmountKind kind) {
    for (const Unit *unit = units; unit < units + LENGTH(units); unit++)
        if (unit->kind == kind && spells(name, unit->name)) return unit->factor;
    return !*name;
}

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

bool amount_parse(const char *text, AmountKind kind, uint64_t *amount) {
    if (kind == AMOUNT_YES_OR_NO) {
        *amount = spells(text, "yes") || spells(text, "true") || strcmp(text, "1") == 0;
        return *amount || spells(text, "no") || spells(text, "false") || strcmp(text, "0") == 0;
    }
    uint64_t factor = factor_of(text + strspn(text, "0123456789."), kind);
    if (!factor || !is_digit(*text)) return false;
    for (*amount = 0; is_digit(*text); text++)
        if (__builtin_mul_overflow(*amount, 10, amount) ||
            __builtin_add_overflow(*amount, factor * (uint64_t)(*text - '0'), amount))
            return false;
    if (*text != '.') return true;
    uint64_t fraction = 0;
    const char *end = text + 1;
    while (is_digit(*end)) end++;
    for (const char *digit = end - 1; digit > text; digit--)
        fraction = (fraction + factor * (uint64_t)(*digit - '0')) / 10;
    return factor > 1 && *end != '.' && !__builtin_add_overflow(*amount, fraction, amount);
}

const char *amount_form(AmountKind kind) {
    static const char *const forms[] = {
        [AMOUNT_COUNT] = "a whole number",
        [AMOUNT_TIME] = "a time with a unit (ns, us, ms, s, m, h, d)",
        [AMOUNT_SIZE] = "a size such as 512k or 100MB",
        [AMOUNT_YES_OR_NO] = "yes or no",
    };
    return forms[kind];
}

#endif
