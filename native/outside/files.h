// Finds the file behind a module of another process, which may have a root of its own, and may
// have outlived the file.
#pragma once

#include "unwind/walker.h"
#include "writer/libraries.h"

// Sets the library's path, as the kernel has it, and its symbols. False if no file will do.
bool files_load_library(const char *proc_folder, Library *library, const Module *module);

// Gives a module the unwind tables that only its file leads to, unless that has been tried.
void files_read_tables(const char *proc_folder, const Target *target, size_t index);
// Does so for the modules that could hardly be walked without. Call it before the first walk.
void files_survey(const char *proc_folder, const Target *target);
