// Pointers that a finding has already explained, so that their consequences are folded under it. Thread-safe.
#pragma once

#include "api/call.h"
#include "report/verdict.h"

// `failure` names a held allocation failure, which using the pointer then brings to light.
void suspect_add(uintptr_t pointer, enum rule rule, held_id failure);
void suspect_clear_failures(void);
void suspects_forget(void);
bool suspect_known(uintptr_t pointer);
bool suspect_within(struct range range, enum rule rule);

// True if the call's trouble with `pointer` follows from an earlier finding, or repeats one.
// The call is then marked so, and `rule` has nothing to add.
RARELY bool follows_from_earlier(struct call *call, uintptr_t pointer, enum rule rule);
