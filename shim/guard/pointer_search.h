// Searches the process's memory and the device's for pointers into a set of blocks.
#pragma once

#include "api/call.h"
#include "state/allocations.h"

enum { MOST_SOUGHT = 256, DECOYS = 2 };

struct pointer_search {
    const struct stack *site;
    size_t count;
    struct range blocks[MOST_SOUGHT]; // In address order.
};

// An empty search, or NULL while another runs or searching has taken its share of the run's time.
struct pointer_search *pointer_search_begin(void);

// Ends the search. Returns how many of the blocks nothing points into, or 0 if it cannot be sure.
// `latest` is what `call` has just allocated.
size_t pointer_search_count_lost(struct pointer_search *search, struct call *call,
                                 const struct allocation *latest);
