// The one budget for close checking: 2 seconds (the option `budget`), plus 5% of the run. A short program has
// every launch checked closely. A long one pays for what is new first, and then for samples spread over the
// run. Thread-safe, and takes no lock.
#pragma once

#include "state/launch.h"

// What is being asked for. Each has turns of its own, so none can use up another's.
struct sample_key {
    const void *check; // Any address that stands for the check, such as its probe's.
    const struct kernel *kernel;
    const struct stack *site;
    uint64_t sizes; // A hash of whatever else makes the work new.
};

// Counts a visit, and says whether this one is to be checked.
bool budget_grants(struct sample_key key);
// The same for a launch, which is new if its kernel, site, shape or blocks' sizes are.
bool budget_grants_launch(const void *check, const struct launch *launch);

// A cheaper check suspects this kernel, so its next few launches count as new.
void budget_suspect(struct kernel *kernel);

// Counts a visit and pays nothing. True after the first few.
bool budget_is_repeat(struct sample_key key);

// Adds the nanoseconds by which a close check has delayed the program.
void budget_charge(uint64_t nanoseconds);
// Leaves this much out of a charge that is about to be made.
void budget_refund(uint64_t nanoseconds);

// What is left for checking work that is not new.
uint64_t budget_spare(void);

// True once such work has used up its part of the option `budget`, and has only its share of the run left.
bool budget_option_is_spent(void);
