#include "sampler/platform.h"
#if HAS_SAMPLER

#include "engines/perf_names.h"

#include <ctype.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sampler/procfs.h"

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define LOAD_MISSES(cache)                                                                         \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_MISS << 16

// Primes, so that no loop keeps step with them.
enum { OFTEN = 10000019, SELDOM = 100003 };

static const struct Listed {
    const char *name;
    uint32_t type, config, period;
} listed[] = {
    {"page-faults", SOFTWARE(PAGE_FAULTS), 1},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN), 1},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ), 1},
    {"context-switches", SOFTWARE(CONTEXT_SWITCHES), 1},
    {"cpu-migrations", SOFTWARE(CPU_MIGRATIONS), 1},
    {"cycles", HARDWARE(CPU_CYCLES), OFTEN},
    {"instructions", HARDWARE(INSTRUCTIONS), OFTEN},
    {"branches", HARDWARE(BRANCH_INSTRUCTIONS), OFTEN},
    {"branch-misses", HARDWARE(BRANCH_MISSES), SELDOM},
    {"cache-references", HARDWARE(CACHE_REFERENCES), SELDOM},
    {"cache-misses", HARDWARE(CACHE_MISSES), SELDOM},
    {"L1-dcache-load-misses", LOAD_MISSES(L1D), SELDOM},
    {"LLC-load-misses", LOAD_MISSES(LL), SELDOM},
    {"dTLB-load-misses", LOAD_MISSES(DTLB), SELDOM},
};

static const char breakpoint_prefix[] = "mem:";

const char *perf_listed_name(size_t index) {
    return index < LENGTH(listed) ? listed[index].name : NULL;
}

static const struct Listed *find_listed(const char *name) {
    for (const struct Listed *each = listed; each < listed + LENGTH(listed); each++)
        if (strcmp(each->name, name) == 0) return each;
    return NULL;
}

static bool is_raw_code(const char *name) {
    size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    return digits && digits <= 16 && !name[1 + digits];
}

bool perf_is_name(const char *name) {
    return find_listed(name) || is_raw_code(name) || strchr(name, ':');
}

static const char *parse_tracepoint(const char *name, PerfAttributes *attributes) {
    static const char *const folders[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    attributes->type = PERF_TYPE_TRACEPOINT;
    int group_length = (int)strcspn(name, ":");
    const char *problem = "tracefs is not mounted; run `sudo mount -t tracefs nodev "
                          "/sys/kernel/tracing`";
    for (size_t index = 0; index < LENGTH(folders); index++) {
        char path[256], id[24];
        snprintf(path, sizeof path, "%s/events", folders[index]);
        if (access(path, X_OK) != 0) {
            if (errno == EACCES && !index)
                problem = "/sys/kernel/tracing may not be read; record as root, or remount it "
                          "with `-o gid=GROUP`";
            continue;
        }
        snprintf(path, sizeof path, "%s/events/%.*s/%s/id", folders[index], group_length, name,
                 name + group_length + 1);
        procfs_read_text(path, id, sizeof id);
        attributes->config = strtoull(id, NULL, 10);
        if (*id && !strchr(name, '/')) return NULL;
        return "there is no such tracepoint; `jfrtool events 'GROUP:*'` lists them";
    }
    return problem;
}

static uint32_t parse_access(const char *text) {
    static const char *const names[] = {[HW_BREAKPOINT_R] = ":r",
                                        [HW_BREAKPOINT_W] = ":w",
                                        [HW_BREAKPOINT_RW] = ":rw",
                                        [HW_BREAKPOINT_X] = ":x"};
    for (uint32_t access = 1; access < LENGTH(names); access++)
        if (strcmp(text, names[access]) == 0) return access;
    return HW_BREAKPOINT_EMPTY;
}

static const char *parse_breakpoint(const char *text, FindSymbol *find_symbol,
                                    PerfAttributes *attributes) {
    char place[128], *rest = (char *)text + strcspn(text, "+/:");
    snprintf(place, sizeof place, "%.*s", (int)(rest - text), text);
    uint64_t offset = *rest == '+' ? strtoull(rest + 1, &rest, 0) : 0;
    uint64_t length = *rest == '/' ? strtoull(rest + 1, &rest, 10) : 0;
    uint32_t access = parse_access(rest);
    char *place_end = "";
    uint64_t address = isdigit((unsigned char)*place) ? strtoull(place, &place_end, 0) : 0;
    if (!*place || *place_end || (*rest && !access))
        return "a breakpoint is mem:SYMBOL or mem:0xADDRESS, then any of +OFFSET, /LENGTH and "
               ":w, :rw or :x";
    bool is_code = false;
    size_t size = 0;
    if (!isdigit((unsigned char)*place) && !(address = find_symbol(place, &is_code, &size)))
        return "the program has no such symbol";
    if (!access) access = is_code ? HW_BREAKPOINT_X : HW_BREAKPOINT_RW;
    address += offset;
    if (!length) {
        length = sizeof(long);
        while (access != HW_BREAKPOINT_X && (address % length || (size && length > size)))
            length /= 2;
    }
    attributes->type = PERF_TYPE_BREAKPOINT;
    attributes->bp_type = access;
    attributes->bp_addr = address;
    attributes->bp_len = length;
    attributes->exclude_kernel = true;
    return NULL;
}

const char *perf_parse_name(const char *name, FindSymbol *find_symbol, PerfAttributes *attributes) {
    const struct Listed *known = find_listed(name);
    *attributes = (PerfAttributes){.sample_period = 1};
    if (known) {
        attributes->type = known->type;
        attributes->config = known->config;
        attributes->sample_period = known->period;
    } else if (is_raw_code(name)) {
        attributes->type = PERF_TYPE_RAW;
        attributes->config = strtoull(name + 1, NULL, 16);
        attributes->sample_period = SELDOM;
    } else if (strncmp(name, breakpoint_prefix, strlen(breakpoint_prefix)) == 0) {
        return parse_breakpoint(name + strlen(breakpoint_prefix), find_symbol, attributes);
    } else {
        return parse_tracepoint(name, attributes);
    }
    return NULL;
}

bool perf_needs_kernel(const PerfAttributes *attributes) {
    bool is_scheduling = attributes->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                         attributes->config == PERF_COUNT_SW_CPU_MIGRATIONS;
    return attributes->type == PERF_TYPE_TRACEPOINT ||
           (attributes->type == PERF_TYPE_SOFTWARE && is_scheduling);
}

#endif
