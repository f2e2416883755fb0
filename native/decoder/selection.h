// Reads the events of a chunk that pass the filters, as batches of columns.
#pragma once

#include "decoder/binding.h"

extern PyType_Spec selection_spec;
