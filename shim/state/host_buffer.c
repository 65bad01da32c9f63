#include "state/host_buffer.h"

#include "base/heap.h"
#include "base/host_memory.h"
#include "state/address_info.h"

static bool is_pageable(const struct operand *operand) {
    struct address_info where;
    if (!operand_is_address(operand) || operand->space == SPACE_DEVICE) return false;
    locate(operand->address, &where);
    return where.region == REGION_HOST;
}

struct host_buffer host_buffer_of(const struct transfer *transfer) {
    bool is_source = is_pageable(&transfer->from);
    if (!is_source && !is_pageable(&transfer->to)) return (struct host_buffer){0};
    uintptr_t address = is_source ? transfer->from.address : transfer->to.address;
    // Data can look like a free block, so only a change from live to free counts.
    return (struct host_buffer){address, !is_source,
                                heap_confirm_block(address) && !heap_looks_freed(address)};
}

void host_buffer_look(struct host_buffer *buffer, uintptr_t frame) {
    if (!buffer->address || buffer->fate != BUFFER_LIVE) return;
    if (range_holds(host_stack_below(frame), buffer->address))
        buffer->fate = BUFFER_OUT_OF_SCOPE;
    else if (!host_readable(buffer->address) || (buffer->is_heap_block && heap_looks_freed(buffer->address)))
        buffer->fate = BUFFER_FREED;
}
