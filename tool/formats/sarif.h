// The SARIF 2.1.0 file. It has one run, in which each process is an invocation.
#pragma once

#include "tool/base/json_text.h"

// Adds what an array of entries says, and writes the file anew, so that it is valid at every moment.
// An entry of the type "gap" has a "text" that says what `cudaguard report` found missing.
void sarif_add(const json_t *entries);
