// The class that rewritten methods call. It is in `java.lang`, the one place that every class
// loader and module can see. The JIT inlines it, so a call under the threshold only reads the clock
// twice.
//
//     static long begin() { return System.nanoTime(); }
//     static long end(Throwable thrown, long start, long threshold) {
//         long now = System.nanoTime();
//         return now - start < threshold ? 0 : open(thrown, start, now);
//     }
//     static long add(long call, long value, long label) {     // also for double and Object
//         if (call != 0) keep(call, value, label);
//         return call;
//     }
//     static void finish(long call, long label) { if (call != 0) submit(call, label); }
//
// `open`, `keep` and `submit` are native. A label is a key from `labels.h`. Nothing here takes room
// on the Java heap.
#pragma once

#include "runtimes/jvm/tracing/bytes.h"

#define TRACER_CLASS "java/lang/JfrtoolTracer"
#define TRACER_NAME "java.lang.JfrtoolTracer"
#define TRACER_BEGIN "()J"
#define TRACER_END "(Ljava/lang/Throwable;JJ)J"
#define TRACER_ADD(type) "(J" type "J)J"
#define TRACER_KEEP(type) "(J" type "J)V"
#define TRACER_FINISH "(JJ)V"
#define ROLE_ARGUMENT "argument"
#define ROLE_LOCAL "local"
#define OBJECT_TYPE "Ljava/lang/Object;"

void tracer_class_put(Output *output);
