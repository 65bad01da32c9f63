// Looks for `syscall` instructions, which bypass our wrappers of libc.
#pragma once

#include "common/range_map.h"

#include <link.h>

// True if this machine code has one that may be given a buffer.
bool code_enters_kernel(struct range code);

// The same for a loaded object, unless it is part of libc or of the compiler's runtime.
bool object_enters_kernel(const struct dl_phdr_info *info);
