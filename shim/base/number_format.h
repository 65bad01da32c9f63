// The floating-point formats that we can read.
#pragma once

enum element_format { FORMAT_OTHER, FORMAT_HALF, FORMAT_BFLOAT16, FORMAT_FLOAT, FORMAT_DOUBLE };

// What fresh memory holds: NaN in each of those formats, and a large negative int.
#define FILL_PATTERN 0xfff5fff5U
