#include "state/audit.h"

#include "base/arena.h"
#include "base/lock.h"

#include "report/output.h"

#include <search.h>
#include <stdlib.h>

enum { SHAPES_KEPT = 3, MOST_ROWS = 500 };

// One for each name, since a kernel has a handle in each context.
struct row {
    const struct kernel *kernel;
    uint64_t launches, failures, graph_nodes, nanoseconds;
    size_t shape_count; // One more than are kept, if there were more.
    struct shape shapes[SHAPES_KEPT];
    struct row *next;
};

static void *by_name;
static struct row *rows;
static const struct kernel all_graphs = {.mangled = "", .brief = "(graph launches)"};

static int compare_names(const void *left, const void *right) {
    return strcmp(((const struct row *)left)->kernel->mangled, ((const struct row *)right)->kernel->mangled);
}

static struct row *row_of(const struct kernel *kernel) {
    struct row **found = kernel ? tfind(&(struct row){kernel}, &by_name, compare_names) : NULL;
    struct row *row = found || !kernel ? NULL : arena_take(sizeof *row);
    if (!row) return found ? *found : NULL;
    *row = (struct row){kernel, .next = rows};
    return tsearch(row, &by_name, compare_names) ? rows = row : NULL;
}

static struct row *row_of_launch(const struct launch *launch) {
    return row_of(launch->graph ? &all_graphs : launch->kernel);
}

void audit_declare(const char *mangled) {
    const struct kernel *kernel = mangled ? kernel_named(mangled) : NULL;
    // Thrust and CUB bring many variants that a program has no use for.
    if (!kernel || kernel->from_nvidia || kernel->from_thrust) return;
    HOLD(LOCK_AUDIT);
    row_of(kernel);
}

static void note_shape(struct row *row, const struct shape *shape) {
    for (size_t i = 0; i < smaller(row->shape_count, SHAPES_KEPT); i++)
        if (memcmp(&row->shapes[i], shape, offsetof(struct shape, cluster)) == 0 &&
            row->shapes[i].shared_bytes == shape->shared_bytes)
            return;
    if (row->shape_count < SHAPES_KEPT) row->shapes[row->shape_count] = *shape;
    if (row->shape_count <= SHAPES_KEPT) row->shape_count++;
}

void audit_launch(const struct launch *launch, bool failed) {
    HOLD(LOCK_AUDIT);
    struct row *row = row_of_launch(launch);
    if (!row) return;
    row->failures += failed;
    row->launches += !failed && launch->number;
    row->graph_nodes += !failed && !launch->number;
    if (!failed && launch->kernel) note_shape(row, &launch->shape);
}

void audit_time(const struct launch *launch, uint64_t nanoseconds) {
    HOLD(LOCK_AUDIT);
    struct row *row = row_of_launch(launch);
    if (row) row->nanoseconds += nanoseconds;
}

static bool has_run(const struct row *row) { return row->launches || row->graph_nodes; }

static void print_row(const struct row *row) {
    TEXT(rest, 512);
    for (const struct shape *shape = row->shapes;
         shape < row->shapes + smaller(row->shape_count, SHAPES_KEPT); shape++)
        text_add(&rest, " <<<(%u,%u,%u), (%u,%u,%u), %zu B>>>", shape->grid.x, shape->grid.y, shape->grid.z,
                 shape->block.x, shape->block.y, shape->block.z, shape->shared_bytes);
    if (row->shape_count > SHAPES_KEPT) text_add(&rest, " and other shapes");
    if (row->graph_nodes)
        text_add(&rest, "; in %lu graph node%s", row->graph_nodes, plural(row->graph_nodes, "s"));
    if (row->failures) text_add(&rest, "; %lu launch%s failed", row->failures, plural(row->failures, "es"));
    if (has_run(row))
        output_log("%10lu %12.3f  %s%s", row->launches, (double)row->nanoseconds / 1e6, row->kernel->brief,
                   rest.data);
    else
        output_log("never %s: %s%s", row->failures ? "ran" : "launched", row->kernel->brief, rest.data);
}

// What ran comes first, by its time.
static uint64_t weight(const struct row *row) {
    return has_run(row) ? row->nanoseconds + 2 : row->failures > 0;
}

static struct row *take_heaviest(struct row **list) {
    struct row **heaviest = list;
    for (struct row **link = list; *link; link = &(*link)->next)
        if (weight(*link) >= weight(*heaviest)) heaviest = link;
    struct row *row = *heaviest;
    if (row) *heaviest = row->next;
    return row;
}

// This may run in a signal handler, so it sorts without memory.
void audit_print(void) {
    HOLD(LOCK_AUDIT);
    output_log("%10s %12s  %s", "launches", "GPU ms", "kernel");
    for (size_t printed = 0; rows && printed < MOST_ROWS; printed++) print_row(take_heaviest(&rows));
    if (rows) output_log("kernels after the first %d are not listed", MOST_ROWS);
}
