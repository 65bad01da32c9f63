// The pageable memory that a graph's copy reads or writes at each launch. The program frees such memory
// without telling CUDA, so we can only look at it from time to time.
#pragma once

#include "api/transfer.h"

struct host_buffer {
    uintptr_t address; // 0 if the copy has none.
    bool is_destination;
    bool is_heap_block;
    enum host_buffer_fate { BUFFER_LIVE, BUFFER_FREED, BUFFER_OUT_OF_SCOPE } fate;
};

struct host_buffer host_buffer_of(const struct transfer *transfer);

// Updates its fate. Once gone, it stays so, whoever is given its addresses next. `frame` is where the
// program's own stack frames end.
void host_buffer_look(struct host_buffer *buffer, uintptr_t frame);
