#include "state/kernel_origins.h"

#include "base/arena.h"
#include "base/lock.h"
#include "real/driver.h"
#include "report/output.h"

#include <sys/mman.h>
#include <unistd.h>

static struct range_map origins; // Under LOCK_MODULES. The driver reuses handles, which bounds them.

bool kernel_origins_are_needed(void) { return !DRIVER_HAS(cuKernelGetLibrary); }

void kernel_origins_add(CUfunction function, uintptr_t owner, const char *name, bool is_library_kernel) {
    struct range key = range_at((uintptr_t)function);
    HOLD(LOCK_MODULES);
    struct kernel_origin *origin = range_map_find(&origins, key);
    bool known = origin != NULL;
    if (!known && !(origin = arena_take(sizeof *origin))) return;
    name = known && strcmp(origin->name, name) == 0 ? origin->name : arena_keep(name);
    *origin = (struct kernel_origin){key, name, owner, is_library_kernel};
    if (!known) range_map_insert(&origins, origin);
}

struct kernel_origin kernel_origin_of(CUfunction function) {
    HOLD(LOCK_MODULES);
    const struct kernel_origin *origin = range_map_find(&origins, range_at((uintptr_t)function));
    return origin ? *origin : (struct kernel_origin){0};
}

// -1 on failure.
static int file_of_image(struct module *module) {
    if (!module || !module_hold_image(module)) return -1;
    int file = memfd_create("cudaguard-image", MFD_CLOEXEC);
    for (size_t i = 0; file >= 0 && i < module->part_count; i++) {
        if (write_fully(file, (const void *)module->parts[i].start, module->parts[i].size)) continue;
        close(file);
        file = -1;
    }
    module_release_image(module);
    return file;
}

bool kernel_origin_layout(const struct kernel_origin *origin, struct parameter_layout *layout) {
    const struct context *context = context_current();
    int file = origin->name ? file_of_image(modules_find(origin->owner).module) : -1;
    if (file < 0) return false;
    bool known =
        output_ask_layout(file, driver_architecture(context ? context->device : 0), origin->name, layout);
    close(file);
    return known;
}
