// Copies an operator's indices to the host before its kernel runs. If that then fails its assertion, the
// device's memory is lost, and only the copy can say which index was bad.
#pragma once

#include "state/launch.h"

// For a launch that has faulted and is not finished yet. Sets its `faulting_access`, if an index was bad.
void indices_explain_fault(struct launch *launch);
