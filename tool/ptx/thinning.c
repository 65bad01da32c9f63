#include "tool/ptx/thinning.h"

#include "tool/ptx/synchronization.h"

enum { FEWEST_ENDS = 2, MOST_ENDS = 64 };

struct run {
    size_t stretch; // Between branches and barriers.
    size_t length;
};

struct place {
    const struct run *run;
    size_t position;
};

static struct place *find_runs(const struct origins *origins, const bool *is_chosen) {
    const struct kernel *kernel = origins->kernel;
    struct place *places = POOL_NEW(kernel->pool, struct place, kernel->statement_count);
    // By root, with one more for the unknown, and by action.
    struct run **latest = POOL_NEW(kernel->pool, struct run *, (origins->root_count + 1) * SITE_OTHER);
    size_t block = 0;
    size_t stretch = 0;
    FOR_EACH_IN_KERNEL (statement, kernel) {
        struct access accesses[MAX_ACCESSES];
        stretch += statement->block != block || is_block_barrier(statement);
        block = statement->block;
        if (!is_chosen[statement->index] || statement_accesses(statement, accesses) == 0) continue;
        const struct root *root = provenance_of_access(origins, accesses).root;
        struct run **run =
            &latest[(root ? root->index : origins->root_count) * SITE_OTHER + accesses->action];
        if (!*run || (*run)->stretch != stretch) {
            *run = POOL_NEW(kernel->pool, struct run, 1);
            (*run)->stretch = stretch;
        }
        places[statement->index] = (struct place){*run, (*run)->length++};
    }
    return places;
}

static size_t distance_to_end(struct place place) {
    return place.run ? smaller(place.position, place.run->length - 1 - place.position) : SIZE_MAX;
}

bool thin_out(const struct origins *origins, bool *is_chosen, size_t wanted, size_t most) {
    size_t count = origins->kernel->statement_count;
    const struct place *places = find_runs(origins, is_chosen);
    size_t at_distance[MOST_ENDS + 1] = {0};
    for (size_t i = 0; i < count; i++) at_distance[smaller(distance_to_end(places[i]), MOST_ENDS)]++;
    size_t ends = 1;
    size_t kept = at_distance[0];
    while (ends < MOST_ENDS && kept + at_distance[ends] <= (ends < FEWEST_ENDS ? most : wanted))
        kept += at_distance[ends++];
    for (size_t i = 0, taken = 0; i < count; i++)
        is_chosen[i] = distance_to_end(places[i]) < ends && taken++ < most;
    return kept <= most;
}
