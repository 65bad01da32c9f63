// Tells hunt what has not been checked. Thread-safe.
#pragma once

#include "state/launch.h"

// Once it has been forwarded, and has its place in the happens-before record.
void unchecked_note_launch(const struct launch *launch);
