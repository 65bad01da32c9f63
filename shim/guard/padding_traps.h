// Finds the line at which the host overruns a new managed or pinned block. The first whole page of its
// padding is write-protected from the allocation until the next launch, copy, wait or free, which is when
// programs set such blocks up. No correct program touches that page. Thread-safe, and takes no lock, so it is
// signal-safe too.
#pragma once

#include "base/stack.h"
#include "common/range_map.h"

void padding_traps_set(struct range padding);
void padding_traps_lift(struct range range);

// The write goes through, so the canary shows it too.
bool padding_traps_hold(uintptr_t address);
void padding_traps_spring(uintptr_t address, const struct stack *writer);

// Where the host was caught writing to these bytes, or NULL.
const struct stack *padding_traps_writer(struct range padding);
