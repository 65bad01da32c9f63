// What a kernel's source uses. Only CUDA's own names count, never one that merely resembles them.
#pragma once

#include "common/common.h"

struct kernel_features {
    bool reads_timer, has_shared_memory;
    bool has_atomics;
    bool always_has_atomics; // Whatever its #if lines choose.
    bool allocates;
};

// `source` has no comments.
struct kernel_features features_of_source(const char *source);
