// Adds up events' weights.
#pragma once

#include "decoder/binding.h"

extern PyType_Spec tally_spec;
