// Adds up samples' weights by node and thread.
#pragma once

#include "decoder/binding.h"

extern PyType_Spec tally_spec;
