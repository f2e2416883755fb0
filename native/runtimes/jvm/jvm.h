// Notices a JVM in this process, whether it is there when a recording starts or is created later,
// and gives `alloc`, `lock` and `live` their Java meanings. Not for signal handlers.
#pragma once

#include "engines/engine.h"

extern const Engine live_engine;
extern const HookList jvm_hooks;

// As an engine's, but whatever the events. It starts before the engines.
void jvm_start(const Options *options);
void jvm_stop(void);
void jvm_forget(void);

// Why the process's JVM cannot record what the options ask for, or null.
const char *jvm_obstacle(const Options *options);
