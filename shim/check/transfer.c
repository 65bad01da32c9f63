// Copies and sets: where their operands live, and whether the bytes fit.
#include "base/heap.h"
#include "base/host_memory.h"
#include "check/explain.h"
#include "guard/allocator.h"
#include "real/objects.h"
#include "state/handles.h"

struct side {
    const struct operand *operand;
    const char *role;
    size_t position; // Among the arguments of a plain copy.
    bool written;
    struct range extent;
    struct address_info where;
};

struct copy {
    struct call *call;
    const struct transfer *transfer;
    struct side to, from;
    struct finding finding;
};

static bool is_on_device(const struct side *side) {
    return operand_is_address(side->operand) && is_device_only(&side->where);
}

static bool is_pageable(const struct side *side) {
    return operand_is_address(side->operand) &&
           (side->where.region == REGION_HOST || side->where.region == REGION_SYMBOL);
}

static bool is_negative(size_t size) { return size > (size_t)1 << 62; }

static bool accuse(struct copy *copy, const struct side *side) {
    suspect_add(side->where.address, copy->finding.rule, 0);
    call_add_finding(copy->call, &copy->finding);
    return true;
}

static bool is_explained_already(struct copy *copy, const struct side *side, enum rule rule) {
    return follows_from_earlier(copy->call, side->where.address, rule);
}

static bool judge_existence(struct copy *copy, const struct side *side) {
    const struct address_info *where = &side->where;
    bool freed = where->region == REGION_FREED;
    if (!freed && where->region != REGION_NULL && where->region != REGION_NOWHERE) return false;
    // A graph's own memory, and virtual memory, need not be mapped until the graph runs. cuDNN captures with
    // made-up addresses, and sets the real ones later.
    bool may_come_later = where->region == REGION_NOWHERE || call_is_from_nvidia(copy->call) ||
                          (freed && where->allocation.kind == MEMORY_MAPPED);
    if (may_come_later && stream_is_capturing(copy->call->stream)) return true;
    enum rule rule = freed ? RULE_USE_AFTER_FREE : RULE_BAD_POINTER;
    if (is_explained_already(copy, side, rule)) return true;
    start_about_call(&copy->finding, rule, copy->call, "was given %s as its %s", region_phrase(where).text,
                     side->role);
    struct allocation near;
    if (freed) {
        finding_help(&copy->finding, "free it after its last use");
        note_allocation(&copy->finding, &where->allocation);
    } else if (allocations_find(guard_block_near(where->address).start, &near)) {
        finding_help(
            &copy->finding,
            "the address is %ld B from the start of #%lu; pointer arithmetic counts elements, not bytes",
            (long)(where->address - near.range.start), near.number);
        note_allocation(&copy->finding, &near);
    } else {
        finding_help(&copy->finding,
                     "the pointer was never set by an allocation; a function that allocates into its own "
                     "copy of a pointer leaves the caller's unchanged");
    }
    return accuse(copy, side);
}

static const char *right_direction(const struct copy *copy) {
    if (is_on_device(&copy->to))
        return is_on_device(&copy->from) ? "cudaMemcpyDeviceToDevice" : "cudaMemcpyHostToDevice";
    return is_on_device(&copy->from) ? "cudaMemcpyDeviceToHost" : "cudaMemcpyHostToHost";
}

static void start_wrong_direction(struct copy *copy, const struct side *side) {
    start_about_call(
        &copy->finding, RULE_WRONG_DIRECTION, copy->call, "was told that its %s is on the %s, but it is %s",
        side->role, side->operand->space == SPACE_HOST ? "host" : "device", region_phrase(&side->where).text);
    bool reversed = copy->to.operand->space != copy->from.operand->space &&
                    is_on_device(&copy->to) != is_on_device(&copy->from);
    finding_help(&copy->finding, "use %s%s", right_direction(copy),
                 reversed ? ", or swap the two pointers: the destination comes first" : "");
}

static void start_host_as_device(struct copy *copy, const struct side *side) {
    const struct side *other = side == &copy->to ? &copy->from : &copy->to;
    if (side->where.region == REGION_SYMBOL) {
        start_about_call(&copy->finding, RULE_BAD_SYMBOL, copy->call, "was given %s as its %s",
                         region_phrase(&side->where).text, side->role);
        finding_help(&copy->finding,
                     "use cudaMemcpy%sSymbol, or get its device address from cudaGetSymbolAddress",
                     side->written ? "To" : "From");
    } else if (explain_ampersand(&copy->finding, copy->call, side->where.address,
                                 spelling_of(copy->call, side->position).text)) {
        return;
    } else if (is_on_device(other)) {
        start_wrong_direction(copy, side);
    } else {
        start_about_call(&copy->finding, RULE_WRONG_MEMORY_SPACE, copy->call,
                         "needs device memory as its %s, but was given %s", side->role,
                         region_phrase(&side->where).text);
        finding_help(&copy->finding,
                     "pass the pointer that cudaMalloc gave, and check that nothing has overwritten it");
    }
}

static bool judge_host_as_device(struct copy *copy, const struct side *side) {
    if (side->operand->space != SPACE_DEVICE || !is_pageable(side)) return false;
    // Where kernels can use any host memory, it is device memory in all but name.
    if (side->where.region == REGION_HOST && kernels_reach_host_memory()) return false;
    static const enum rule rules[] = {RULE_WRONG_DIRECTION, RULE_WRONG_MEMORY_SPACE, RULE_EXTRA_AMPERSAND,
                                      RULE_BAD_SYMBOL};
    FOR_EACH_ITEM (rule, rules) {
        if (is_explained_already(copy, side, *rule)) return true;
    }
    start_host_as_device(copy, side);
    return accuse(copy, side);
}

// Today's drivers look at the pointer and copy anyway, but CUDA leaves the result undefined.
static void judge_device_as_host(struct copy *copy, const struct side *side) {

    if (side->operand->space != SPACE_HOST || !is_on_device(side) || call_is_from_nvidia(copy->call)) return;
    start_wrong_direction(copy, side);
    copy->finding.severity = SEVERITY_WARNING;
    call_add_finding(copy->call, &copy->finding);
}

static bool judge_pitch(struct copy *copy, const struct side *side) {
    const struct transfer *transfer = copy->transfer;
    size_t pitch = side->operand->pitch;
    if (transfer->height == 1 && transfer->depth == 1) return false;
    if (pitch < transfer->width && !is_negative(transfer->width)) {
        start_about_call(&copy->finding, RULE_BAD_PITCH, copy->call,
                         "was given rows of %zu B, but a %s pitch of only %zu B", transfer->width, side->role,
                         pitch);
        finding_help(&copy->finding, "a pitch is the distance from one row to the next, in bytes");
        call_add_finding(copy->call, &copy->finding);
        return true;
    }
    const struct allocation *allocation = &side->where.allocation;
    // A tighter pitch can pick columns or halves out of rows. Only the row's own width is telling.
    if (side->where.region != REGION_LIVE || pitch != transfer->width || pitch >= allocation->pitch ||
        allocation->pitch % pitch == 0)
        return false;
    start_about_call(&copy->finding, RULE_BAD_PITCH, copy->call,
                     "was given a %s pitch of %zu B, but that block's rows are %u B apart", side->role, pitch,
                     allocation->pitch);
    copy->finding.severity = SEVERITY_WARNING;
    finding_help(&copy->finding, "pass the pitch that the allocation gave, not the width of a row");
    note_allocation(&copy->finding, allocation);
    call_add_finding(copy->call, &copy->finding);
    return false;
}

static void start_too_long(struct copy *copy, const struct side *side, size_t room, const char *what) {
    start_about_call(&copy->finding, RULE_BAD_SIZE, copy->call,
                     "would %s %zu B, but its %s, %s, has room for %zu", side->written ? "write" : "read",
                     side->extent.size, side->role, what, room);
    size_t ratio = room && side->extent.size % room == 0 ? side->extent.size / room : 0;
    if (room == sizeof(void *))
        finding_help(&copy->finding, "was it allocated with sizeof(pointer)? Use count * sizeof(*pointer)");
    else if (ratio == 2 || ratio == 4 || ratio == 8 || ratio == 12 || ratio == 16)
        finding_help(&copy->finding,
                     "that is exactly %zu times the room: either the block's size was given in elements, or "
                     "this one has a sizeof too many, or that of a wider type",
                     ratio);
    else
        finding_help(&copy->finding,
                     "use one size for the allocation and the copy, less any offset into the block");
}

static bool judge_allocation_size(struct copy *copy, const struct side *side) {
    const struct allocation *allocation = &side->where.allocation;
    size_t room = range_end(allocation->range) - side->extent.start;
    if (allocation_holds(allocation, side->extent)) return false;
    if (is_explained_already(copy, side, RULE_BAD_SIZE)) return true;
    start_too_long(copy, side, room, region_phrase(&side->where).text);
    note_allocation(&copy->finding, allocation);
    return accuse(copy, side);
}

static bool judge_host_size(struct copy *copy, const struct side *side) {
    uintptr_t last = range_end(side->extent) - 1;
    size_t room = heap_apparent_size(side->extent.start);
    bool past_block = room && room < side->extent.size && heap_confirm_block(side->extent.start);
    if (!past_block && (side->written ? host_writable(last) : host_readable(last))) return false;
    if (is_explained_already(copy, side, RULE_BAD_SIZE)) return true;
    if (past_block) {
        start_about_call(&copy->finding, RULE_BAD_SIZE, copy->call,
                         "would %s %zu B, but its %s is a heap block of at most %zu",
                         side->written ? "write" : "read", side->extent.size, side->role, room);
        finding_help(&copy->finding, "allocate count * sizeof(element) bytes on the host too");
    } else if (side->written && !host_writable(side->extent.start)) {
        start_about_call(&copy->finding, RULE_BAD_POINTER, copy->call,
                         "was given read-only memory as its destination");
        finding_help(&copy->finding,
                     "the destination comes first, and cannot be a constant or a string literal");
    } else {
        start_about_call(&copy->finding, RULE_BAD_SIZE, copy->call,
                         "would %s %zu B, which runs off the end of the host's memory at its %s",
                         side->written ? "write" : "read", side->extent.size, side->role);
        finding_help(&copy->finding, "check the size against that of the host's array");
    }
    return accuse(copy, side);
}

static bool judge_symbol_size(struct copy *copy, struct side *side) {
    struct symbol symbol;
    if (!symbols_find(side->operand->address, &symbol) || symbol.shadow.start != side->operand->address)
        return false;
    size_t room = symbol.shadow.size - smaller(side->operand->offset, symbol.shadow.size);
    if (side->extent.size <= room) return false;
    start_too_long(copy, side, room, symbol.name);
    call_add_finding(copy->call, &copy->finding);
    return true;
}

static bool judge_size(struct copy *copy, struct side *side) {
    if (side->operand->space == SPACE_SYMBOL) return judge_symbol_size(copy, side);
    if (!operand_is_address(side->operand)) return false;
    if (judge_pitch(copy, side)) return true;
    if (side->where.region == REGION_LIVE) return judge_allocation_size(copy, side);
    return is_pageable(side) && judge_host_size(copy, side);
}

static bool judge_sign(struct copy *copy) {
    const struct transfer *transfer = copy->transfer;
    size_t worst = larger(transfer->width, larger(transfer->height, transfer->depth));
    if (!is_negative(worst)) return false;
    start_about_call(&copy->finding, RULE_BAD_SIZE, copy->call, "was given a negative size (%ld)",
                     (long)worst);
    finding_help(&copy->finding, "an int has probably overflowed; compute sizes in size_t");
    call_add_finding(copy->call, &copy->finding);
    return true;
}

// 0x3f3f3f3f and 0xffff say what the program will get, and -1 is every bit.
static bool is_byte_value(int value) {
    unsigned byte = (unsigned)value & 0xff;
    return (value >= -128 && value <= 255) || (unsigned)value == byte * 0x0101 ||
           (unsigned)value == byte * 0x01010101;
}

static void judge_set_value(struct copy *copy) {
    int value = copy->transfer->byte_value;
    if (is_byte_value(value)) return;
    start_about_call(&copy->finding, RULE_MEMSET_VALUE, copy->call,
                     "sets bytes, so the value %d becomes 0x%02x in each of them", value, value & 0xff);
    if (transfer_is_empty(copy->transfer))
        finding_help(&copy->finding, "the size is 0: the value comes before the size");
    else
        finding_help(&copy->finding,
                     "each int will be %d; to set wider values, use a kernel, thrust::fill or cuMemsetD32",
                     (int)(((unsigned)value & 0xff) * 0x01010101));
    call_add_finding(copy->call, &copy->finding);
}

static void judge(struct copy *copy) {
    struct side *sides[] = {&copy->to, &copy->from};
    judge_set_value(copy);
    if (transfer_is_empty(copy->transfer) || judge_sign(copy)) return;
    FOR_EACH_ITEM (side, sides) {
        (*side)->extent = transfer_extent(copy->transfer, (*side)->operand);
        (*side)->where.region = REGION_UNTRACKED;
        if (!operand_is_address((*side)->operand)) continue;
        locate((*side)->operand->address, &(*side)->where);
        if (judge_existence(copy, *side)) return;
    }
    if (judge_host_as_device(copy, &copy->to) || judge_host_as_device(copy, &copy->from) ||
        judge_size(copy, &copy->to) || judge_size(copy, &copy->from))
        return;
    judge_device_as_host(
        copy, copy->to.operand->space == SPACE_HOST && is_on_device(&copy->to) ? &copy->to : &copy->from);
    check_transfer_units(copy->call, copy->transfer, &copy->to.where, &copy->from.where);
}

void check_transfer(struct call *call) {
    struct transfer transfer;
    struct copy copy; // Not zeroed: it is large, and this runs for every copy.
    copy.call = call;
    copy.transfer = &transfer;
    copy.to = (struct side){&transfer.to, "destination", 0, .written = true};
    copy.from = (struct side){&transfer.from, "source", 1, .written = false};
    for (size_t i = 0; !call_outermost(call)->reported && transfer_at(&call->request.transfer, i, &transfer);
         i++)
        judge(&copy);
}
