// The modules and libraries that the program has loaded, and the image of device code that each came from.
// Thread-safe.
#pragma once

#include "common/instrument_wire.h"
#include "common/range_map.h"
#include "state/contexts.h"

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
    bool is_from_library;          // One of NVIDIA's libraries or a framework has loaded its own code.
};

// The driver has just loaded it from `image`. The program may let go of that unless it is `preserved`.
void modules_add(struct module_handle handle, const void *image, bool preserved);
void modules_add_file(struct module_handle handle, const char *path);

// Not only those with PTX to check, since this driver does not describe a kernel's parameters.
bool modules_keep_every_image(void);

// The start of the device code in what a load was given, which may be a wrapper around it.
const void *module_image_start(const void *image);

// `module` is what `library` has become in its context.
void modules_add_alias(struct module_handle module, CUlibrary library);

// Marks it as unloaded and returns it. NULL if it is not known.
struct module *modules_remove(uintptr_t handle);
void modules_end_context(const struct context *context);

// Both are NULL if the handle is not that of a loaded module or library.
struct loaded_module {
    struct module *module;
    const struct context *context;
};
struct loaded_module modules_find(uintptr_t handle);

// False if the image is gone.
bool module_hold_image(struct module *module);
void module_release_image(struct module *module);
