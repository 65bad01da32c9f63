// What drivers before CUDA 12.5 cannot say of a kernel's handle: its library, and before 12.4 and 12.3 its
// parameters and name. All three are learnt from the call that gave the handle out. Thread-safe.
#pragma once

#include "common/wire.h"
#include "state/modules.h"

struct kernel_origin {
    struct range key;
    const char *name;
    uintptr_t owner; // Its CUmodule or CUlibrary.
    bool is_library_kernel;
};

// False with a later driver, and then nothing is recorded.
bool kernel_origins_are_needed(void);

void kernel_origins_add(CUfunction function, uintptr_t owner, const char *name, bool is_library_kernel);
// Its name is NULL if it is not known.
struct kernel_origin kernel_origin_of(CUfunction function);

// Has the helper read it from the module's image. False if that cannot be done.
bool kernel_origin_layout(const struct kernel_origin *origin, struct parameter_layout *layout);
