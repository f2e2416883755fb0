// Before JDK 20, a JVM that retransforms a class may forget what `javac -parameters` put there, and
// frameworks find arguments by those names. So they are read from the JVM's memory, for the
// rewriter to put back.
#pragma once

#include "runtimes/jvm/interface.h"
#include "runtimes/jvm/tracing/bytes.h"

// Of a linked class, in the form of a rewriter's `known_parameters`. Nothing in a newer JVM.
void parameter_names_put(Output *output, jclass type);
