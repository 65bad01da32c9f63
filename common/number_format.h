// The floating-point formats that we can read.
#pragma once

#include "cudaguard.h"

enum element_format { FORMAT_OTHER, FORMAT_HALF, FORMAT_BFLOAT16, FORMAT_FLOAT, FORMAT_DOUBLE };

#define FILL_PATTERN CUDAGUARD_FILL_PATTERN
