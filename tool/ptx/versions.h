// Each function is written twice. Its full version has every check. Its light version has only those that
// must see every access, such as bounds, and costs little more than the original.
//
// In a narrow launch (race_parameters.is_narrow), only a sample of the blocks runs the full version. One slow
// block would hold up the whole launch, so those too change to the light version after a few barriers. Both
// versions use the same registers, so that takes just a branch.
//
// In a wide launch, the blocks outside the sample run the full version too, but only if it could find more.
// Otherwise they make some checks for races in the light version. A copy with CHECK_NARROWLY lacks those.
#pragma once

#include "tool/ptx/emit.h"

struct versions {
    bool has_light;
    // By statement.index: the start of a loop, where all the threads of a block can change version together.
    bool *may_change_at;
};

struct versions plan_versions(const struct emitter *e);
// Whether its light version does well with few registers. See CHECK_NARROWLY.
bool suits_narrow_copy(const struct kernel *kernel);

// The block's number in the grid, in 64 bits, and the thread's in its block, in 32.
const char *emit_block_number(struct emitter *e);
const char *emit_thread_number(struct emitter *e);
// Two predicates.
const char *emit_always(struct emitter *e);
const char *emit_is_narrow(struct emitter *e);
// How many accesses to shared memory a thread of this block checks in each outermost loop, up to `most`.
const char *emit_shared_checks(struct emitter *e, const char *most);

// The sampled checks of an access with bounds go in the slow version of its region (bounds.h), so that
// threads that make none run the quick one unbroken. This says whether they go where the emitter is now.
bool is_checked_here(const struct emitter *e, const struct access *access);
// Takes the accesses that have such checks, by statement.index. Returns the statements from which a region
// may reach one. Other regions have no need of their slow version, and would never use up the count below.
const bool *find_regions_with(const struct kernel *kernel, const bool *is_checked);
// A thread makes a limited number of checks in each outermost loop. The count starts again here.
bool renews_checks(const struct emitter *e, const struct statement *statement);

// At the start of a function that is called. Goes to the label `light` if the caller runs that version.
void emit_version_of_caller(struct emitter *e, const char *light);
// At the start of the kernel. A block in the sample goes to the label that is returned, and another of a
// narrow launch to `light`. The rest go on.
const char *emit_choice_by_sample(struct emitter *e, const char *light);
void emit_start_of_full_version(struct emitter *e, const char *full);
// After each statement of the full version.
void emit_barrier_count(struct emitter *e, const struct statement *statement);
// A predicate that is true once the block is to change version, and the change, to the same label.
const char *emit_has_checked_enough(struct emitter *e);
void emit_change_of_version(struct emitter *e, const struct label *label);
