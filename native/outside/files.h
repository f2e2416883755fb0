// Finds the file behind a module of another process, which may have a root of its own, and may
// have outlived the file.
#pragma once

#include "writer/libraries.h"

// Sets the library's path, as the kernel has it, and its symbols. False if no file will do.
bool files_load_library(const char *proc_folder, Library *library, const Module *module);
