// A virtual thread that has resumed keeps its older frames on the heap, where no walk finds them.
// That is the usual state of a slow call, so for those the JVM is asked.
#pragma once

#include "tracing/tracing.h"

// `tracing_report`, with the whole stack. For a native method.
void frozen_frames_report(TracedCall call);
