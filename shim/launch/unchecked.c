#include "launch/unchecked.h"

#include "common/environment.h"
#include "common/options.h"
#include "common/unchecked.h"
#include "probes/page_traps.h"
#include "state/handles.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

static unsigned unchecked_in(const struct launch *launch) {
    const struct kernel *kernel = launch->kernel;
    bool is_own = !launch_is_from_library(launch);
    bool has_bounds = (launch->plan.function && launch->plan.probes) || launch->plan.checks_graph;
    bool has_all = kernel && has_bounds && options.checks != CHECKS_BOUNDS && !kernel->coverage.bounds_only;
    unsigned kinds = ANY_KERNEL_RAN | (has_all ? 0 : VALUES_UNCHECKED);
    if (is_own && !has_bounds) kinds |= BOUNDS_UNCHECKED;
    if (is_own && (!has_all || kernel->coverage.has_unwatched_accesses)) kinds |= RACES_UNCHECKED;
    if ((allocations_any_shared() && !page_traps_cover(launch)) || (!has_all && handles_counted().streams))
        kinds |= ORDER_UNCHECKED;
    if (kernel && ((struct kernel_facts)kernel->facts).known && !kernel->coverage.spares_heap)
        kinds |= HEAP_WAS_USED;
    return kinds;
}

void unchecked_note_launch(const struct launch *launch) {
    static atomic_uint told;
    static const char *_Atomic path;
    if (!path) path = variable_text(UNCHECKED_FILE_VARIABLE);
    unsigned kinds = *path && launch_is_selected(launch) ? unchecked_in(launch) : 0;
    if (!(kinds & ~told)) return;
    told |= kinds;
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    write_fully(file, &(unsigned char){(unsigned char)kinds}, 1);
    close(file);
}
