#include "sampler/platform.h"
#if HAS_SAMPLER

#include "runtimes/jvm/tracing/rewrite.h"

#include "runtimes/jvm/tracing/timed_code.h"
#include "runtimes/jvm/tracing/tracer_class.h"

typedef struct {
    const Rewriter *rewriter;
    ClassFile file;
    Slice name;
    Output methods;
    bool has_changed;
} Job;

const char *problem_text(Problem problem) {
    static const char *const texts[] = {
        [PROBLEM_NATIVE] = "is not traced: it is native",
        [PROBLEM_INTRINSIC] = "is not traced: the JVM replaces it with code of its own",
        [PROBLEM_SWITCHES_THREADS] = "is not traced: it switches virtual threads",
        [PROBLEM_EMPTY_FINALIZER] = "is not traced: it is empty, so the JVM never calls it",
        [PROBLEM_CHECKS_LINKS] = "is not traced: the JVM calls it to link the added code",
        [PROBLEM_LOADER] = ("is not traced: its class loader refuses " TRACER_NAME),
        [PROBLEM_EVENT_CLASS] = "is not traced: it is a JFR event that was already loaded",
        [PROBLEM_TOO_LARGE] = "is not traced: it would be too large for a class file",
        [PROBLEM_STOPS_COMPILATION] = "is not traced: it would be too large for the JIT compiler",
        [PROBLEM_NOT_UNDERSTOOD] = "is not traced: its bytecode is damaged or too intricate",
        [PROBLEM_REFUSED] = "is not traced: the JVM refused to change it",
        [PROBLEM_NO_VARIABLES] = "is traced without its variables: it would be too large",
        [PROBLEM_SOME_VARIABLES] = "is traced with only its first variables: it has too many",
    };
    return texts[problem];
}

static void complain(const Job *job, const MethodCode *method, Problem problem) {
    job->rewriter->complains(job->rewriter, job->name, method->member.name, problem);
}

// The JDK's own annotations have no values, but may follow one that has. So this goes byte by byte.
static bool has_annotation(const Job *job, Slice attributes, const char *type) {
    while (attributes.size) {
        Attribute attribute = take_attribute(&attributes, &job->file.constants);
        if (!slice_is(attribute.name, "RuntimeVisibleAnnotations")) continue;
        for (Slice rest = attribute.body; rest.size; take(&rest, 1)) {
            Slice mark = rest;
            if (slice_is(constants_text(&job->file.constants, take_number(&mark, 2)), type) &&
                !take_number(&mark, 2))
                return true;
        }
    }
    return false;
}

// The JDK's recorder writes these methods of an event's class itself, and fails on longer ones.
static bool is_event_stub(const Job *job, const MethodCode *method) {
    static const char *const names[] = {"begin",     "end",          "commit",   "enabled",
                                        "isEnabled", "shouldCommit", "timestamp"};
    bool may_be = method->access & ACCESS_SYNTHETIC ||
                  slice_starts_with(job->name, "jdk/internal/event/") ||
                  slice_starts_with(job->name, "jdk/jfr/events/");
    for (size_t index = 0; may_be && index < LENGTH(names); index++)
        if (slice_is(method->member.name, names[index])) return true;
    return false;
}

// A security manager's, unless that is the JDK's.
static bool checks_links(const Job *job, const MethodCode *method) {
    return slice_is(method->member.name, "checkPackageAccess") &&
           !(method->access & ACCESS_STATIC) && !slice_starts_with(job->name, "java/");
}

// `PROBLEM_COUNT` if there is none.
static Problem obstacle_to(const Job *job, const MethodCode *method, Slice attributes) {
    if (method->access & ACCESS_NATIVE) return PROBLEM_NATIVE;
    if (has_annotation(job, attributes, "Ljdk/internal/vm/annotation/IntrinsicCandidate;") ||
        has_annotation(job, attributes, "Ljdk/internal/HotSpotIntrinsicCandidate;") ||
        is_event_stub(job, method) ||
        (slice_is(job->name, "java/lang/Object") && slice_is(method->member.name, "<init>")))
        return PROBLEM_INTRINSIC;
    if (has_annotation(job, attributes, "Ljdk/internal/vm/annotation/ChangesCurrentThread;") ||
        has_annotation(job, attributes, "Ljdk/internal/vm/annotation/JvmtiMountTransition;") ||
        has_annotation(job, attributes, "Ljdk/internal/vm/annotation/JvmtiHideEvents;") ||
        slice_is(job->name, "jdk/internal/vm/Continuation"))
        return PROBLEM_SWITCHES_THREADS;
    if (checks_links(job, method)) return PROBLEM_CHECKS_LINKS;
    return PROBLEM_COUNT;
}

static bool read_code(MethodCode *method, Slice body) {
    method->max_stack = take_number(&body, 2);
    method->max_locals = take_number(&body, 2);
    method->instructions = take(&body, take_number(&body, 4));
    method->handlers = take(&body, (size_t)8 * take_number(&body, 2));
    method->attributes = take_attributes(&body, &method->owner->constants);
    return !body.has_failed && !body.size && method->instructions.size <= UINT16_MAX;
}

// With any more code, each object of the class would have to wait for the finalizer's thread.
static bool is_empty_finalizer(const MethodCode *method) {
    return slice_is(method->member.name, "finalize") &&
           slice_is(method->member.descriptor, "()V") && method->instructions.size == 1;
}

// If that fails, it leaves no trace.
static Timing try_timing(Job *job, const MethodCode *method, uint64_t threshold_ns,
                         bool has_variables) {
    Constants *constants = &job->file.constants;
    size_t count = constants->count, size = constants->added.size;
    Output code = {0};
    Timing timing = timed_code_put(&code, method, threshold_ns, has_variables);
    if (timing <= TIMED_WITH_SOME_VARIABLES) {
        put_number(&job->methods, 4, code.size);
        put(&job->methods, output_slice(&code));
    } else {
        constants->count = count;
        constants->added.size = size;
    }
    free(code.bytes);
    return timing;
}

// Puts the length and the body of the new attribute, if it can.
static bool put_timed(Job *job, MethodCode *method, Slice body, uint64_t threshold_ns) {
    static const Problem problems[] = {
        [TIMED_WITH_SOME_VARIABLES] = PROBLEM_SOME_VARIABLES,
        [TIMING_TOO_LARGE] = PROBLEM_TOO_LARGE,
        [TIMING_STOPS_COMPILATION] = PROBLEM_STOPS_COMPILATION,
        [TIMING_NOT_UNDERSTOOD] = PROBLEM_NOT_UNDERSTOOD,
    };
    bool has_variables = job->rewriter->has_variables;
    bool is_read = read_code(method, body);
    if (!is_read || is_empty_finalizer(method)) {
        complain(job, method, is_read ? PROBLEM_EMPTY_FINALIZER : PROBLEM_NOT_UNDERSTOOD);
        return false;
    }
    Timing timing = try_timing(job, method, threshold_ns, has_variables);
    if (timing > TIMED_WITH_SOME_VARIABLES && has_variables) {
        timing = try_timing(job, method, threshold_ns, false);
        if (timing == TIMED) complain(job, method, PROBLEM_NO_VARIABLES);
    }
    if (timing != TIMED) complain(job, method, problems[timing]);
    return timing <= TIMED_WITH_SOME_VARIABLES;
}

// The body of the attribute, or nothing.
static Slice lost_parameters(const Job *job, Member method, Slice attributes) {
    while (attributes.size)
        if (slice_is(take_attribute(&attributes, &job->file.constants).name, "MethodParameters"))
            return (Slice){0};
    for (Slice rest = job->rewriter->known_parameters; rest.size;) {
        Slice name = take(&rest, take_number(&rest, 2));
        Slice descriptor = take(&rest, take_number(&rest, 2));
        Slice body = take(&rest, take_number(&rest, 2));
        if (slice_equals(name, method.name) && slice_equals(descriptor, method.descriptor))
            return body;
    }
    return (Slice){0};
}

// Puts the count of the method's attributes, and one more of them if it has lost that.
static void put_first_attributes(Job *job, Member method, size_t count, Slice attributes) {
    Slice lost = lost_parameters(job, method, attributes);
    put_number(&job->methods, 2, count + (lost.size > 0));
    if (!lost.size) return;
    put_number(&job->methods, 2,
               constants_add_text(&job->file.constants, slice_of("MethodParameters")));
    put_number(&job->methods, 4, lost.size);
    put(&job->methods, lost);
    job->has_changed = true;
}

static void copy_method(Job *job, Slice *rest) {
    const Constants *constants = &job->file.constants;
    Slice start = *rest;
    MethodCode method = {.owner = &job->file, .access = take_number(rest, 2)};
    method.member.name = constants_text(constants, take_number(rest, 2));
    method.member.descriptor = constants_text(constants, take_number(rest, 2));
    put(&job->methods, slice_between(start, *rest));
    Slice count = *rest, attributes = take_attributes(rest, constants);
    put_first_attributes(job, method.member, take_number(&count, 2), attributes);
    put(&job->methods, attributes);
    if (rest->has_failed || job->methods.has_failed) return;

    // A bridge only passes the call on to a method of the same name, which would count twice.
    uint64_t threshold_ns;
    if (method.access & (ACCESS_ABSTRACT | ACCESS_BRIDGE) ||
        !job->rewriter->chooses(job->rewriter, job->name, method.member.name, &threshold_ns))
        return;
    Problem obstacle = obstacle_to(job, &method, attributes);
    if (obstacle != PROBLEM_COUNT) {
        complain(job, &method, obstacle);
        return;
    }
    for (job->methods.size -= attributes.size; attributes.size;) {
        Attribute attribute = take_attribute(&attributes, constants);
        put_number(&job->methods, 2, attribute.name_index);
        if (slice_is(attribute.name, "Code") &&
            put_timed(job, &method, attribute.body, threshold_ns)) {
            job->has_changed = true;
        } else {
            put_number(&job->methods, 4, attribute.body.size);
            put(&job->methods, attribute.body);
        }
    }
}

// From the class's flags to the count of its methods, which it stores.
static Slice take_outline(Job *job, Slice *rest, size_t *method_count) {
    Slice start = *rest;
    take(rest, 2);
    job->file.this_class = take_number(rest, 2);
    job->name = constants_class_name(&job->file.constants, job->file.this_class);
    take(rest, 2);
    take(rest, (size_t)2 * take_number(rest, 2));
    for (size_t fields = take_number(rest, 2); fields && !rest->has_failed; fields--) {
        take(rest, 6);
        take_attributes(rest, &job->file.constants);
    }
    *method_count = take_number(rest, 2);
    return slice_between(start, *rest);
}

Rewriting rewrite_class(const Rewriter *rewriter, Slice file, Output *output) {
    Slice heading = take(&file, 8), numbers = heading;
    if (take_number(&numbers, 4) != CLASS_MAGIC) return CLASS_UNREADABLE;
    Job job = {.rewriter = rewriter, .file.version = (uint16_t)take_number(&numbers, 4)};
    if (!constants_take(&job.file.constants, &file)) file.has_failed = true;
    size_t count;
    Slice outline = take_outline(&job, &file, &count);
    while (count-- && !file.has_failed) copy_method(&job, &file);
    if (job.has_changed) {
        put(output, heading);
        constants_put(&job.file.constants, output);
        put(output, outline);
        put(output, output_slice(&job.methods));
        put(output, file);
    }
    constants_free(&job.file.constants);
    free(job.methods.bytes);
    if (file.has_failed || job.methods.has_failed || output->has_failed) return CLASS_UNREADABLE;
    return job.has_changed ? CLASS_REWRITTEN : CLASS_UNCHANGED;
}

#endif
