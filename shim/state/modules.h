// The modules and libraries that the program has loaded, and the image of device code that each came from.
// Thread-safe.
#pragma once

#include "common/instrument_wire.h"
#include "state/contexts.h"
#include "state/kernels.h"

// A record lives for ever, and its image while anyone holds that.
struct module {
    _Atomic enum unchecked_reason no_image; // Why there is no image with PTX, if there is none.
    const struct context *context;          // NULL for a library.
    _Atomic bool unloaded;
    _Atomic int image_holders;
    struct range *parts; // The image, and after -rdc the fatbins that were linked into it.
    size_t part_count;
    void *owned; // Our copy of the parts, unless the program keeps them.
    struct module *older;
};

struct module_handle {
    uintptr_t value;               // A CUmodule or a CUlibrary.
    const struct context *context; // The one that a CUmodule ends with.
};

// The driver has just loaded it from `image`. The program may let go of that unless it is `preserved`.
void modules_add(struct module_handle handle, const void *image, bool preserved);
void modules_add_file(struct module_handle handle, const char *path);
// One of NVIDIA's libraries or a framework has loaded its own code.
void modules_add_from_library(struct module_handle handle);

// The start of the device code in what a load was given, which may be a wrapper around it.
const void *module_image_start(const void *image);

// `module` is what `library` has become in some context.
void modules_add_alias(CUmodule module, CUlibrary library);

// Marks it as unloaded and returns it. NULL if it is not known.
struct module *modules_remove(uintptr_t handle);
void modules_end_context(const struct context *context);

// Never NULL: one record stands for the modules that were loaded by a way that we do not see. Loads nothing.
struct module *module_of_kernel(struct kernel *kernel);

// False if the image is gone.
bool module_hold_image(struct module *module);
void module_release_image(struct module *module);
