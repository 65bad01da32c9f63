// Tells from what a kernel does with a loaded value that a race on the load does no harm.
#pragma once

#include "tool/ptx/provenance.h"

// The value goes straight into a comparison, a minimum, a maximum or a bitwise update, or into a function,
// which under -G may be one of those.
bool is_compared(const struct statement *load);

// It is compared, and then a store or an atomic has the same address. That makes an update that can be
// repeated, such as `if (!seen[i]) seen[i] = 1` or `flags[i] |= bit`.
bool is_written_back(const struct access *load);

// The compiler may have made this load, or part of it, for threads whose source code does not.
bool may_be_speculative(const struct origins *origins, const struct access *load);

// Within a few steps, every use of the statement's results ends in a selp, or in an and or an or of
// predicates. So they may be dropped.
bool is_only_selected(const struct statement *statement);
