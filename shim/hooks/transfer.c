// Copies and sets: what they put into blocks, and what they take out.
#include "base/heap.h"
#include "base/host_memory.h"
#include "check/check.h"
#include "common/options.h"
#include "device/scan.h"
#include "guard/emulate.h"
#include "guard/traps.h"
#include "hooks/families.h"
#include "launch/markers.h"
#include "probes/recording.h"
#include "report/require_cuda.h"
#include "report/verdict.h"
#include "state/graphs.h"
#include "state/reach.h"

#include <stdatomic.h>

struct upload {
    struct range extent;
    bool dense;
    struct call_site short_write;
    const struct stack *copied_at;
    uintptr_t stored_address;
};

// A pointer among the first bytes of an upload, by preference one that no kernel can use.
static uintptr_t find_stored_address(struct range source) {
    enum { MOST_LOOKS = 4 };
    uint64_t words[32];
    size_t count = smaller(source.size / sizeof *words, COUNT_OF(words));
    struct allocation allocation;
    bool known = allocations_find(source.start, &allocation);
    if (known &&
        traps_forbid((struct range){source.start, count * sizeof *words}, false, &(struct access){0}))
        return 0;
    // The copy has just succeeded, so pinned memory needs no probe.
    if (known && allocation.kind == MEMORY_PINNED && !allocation.freed_at)
        memcpy(words, (const void *)source.start, count * sizeof *words);
    else if ((known && allocation.kind == MEMORY_MANAGED) ||
             !host_read(words, source.start, count * sizeof *words))
        return 0;
    uintptr_t found = 0;
    for (size_t i = 0, looks = 0; i < count && looks < MOST_LOOKS; i++) {
        if (!looks_like_address(words[i])) continue;
        looks++;
        if (allocations_find(words[i], &allocation))
            found = found ? found : words[i];
        else if (host_readable(words[i]))
            return words[i];
    }
    return found;
}

static void record_upload(struct allocation *allocation, const void *state) {
    const struct upload *upload = state;
    struct contents *contents = &allocation->contents;
    size_t offset = upload->extent.start - allocation->range.start;
    contents->missed_launch = 0;
    if (upload->dense && offset <= contents->uploaded)
        contents->uploaded = larger(contents->uploaded, offset + upload->extent.size);
    else
        contents->written_otherwise = true;
    contents->uploaded_at = upload->copied_at;
    contents->short_write = upload->short_write;
    if (upload->stored_address || offset == 0) contents->stored_address = upload->stored_address;
}

static bool is_known_smaller(uintptr_t address, size_t size) {
    struct allocation allocation;
    size_t room = allocations_find(address, &allocation) ? range_end(allocation.range) - address
                                                         : heap_apparent_size(address);
    return room && room < size;
}

// The call, if it covers a block's start with a size in bytes that could be a count of its elements. A buffer
// on the other side that has no room for the whole block shows that the size is meant.
static struct call_site site_if_short(struct call *call, const struct transfer *transfer, bool is_upload,
                                      struct range block) {
    enum { FEWEST_ELEMENTS = 16, LARGEST_ELEMENT = 32 };
    const struct call *outermost = call_outermost(call);
    const struct operand *other = is_upload ? &transfer->from : &transfer->to;
    size_t size = transfer->width;
    if (outermost->request.action != TRANSFER || !outermost->request.transfer.size_argument ||
        (is_upload ? transfer->to : transfer->from).address != block.start || size < FEWEST_ELEMENTS ||
        size == block.size || block.size % size || block.size / size > LARGEST_ELEMENT ||
        (operand_is_address(other) && is_known_smaller(other->address, block.size)))
        return (struct call_site){0};
    return (struct call_site){call_stack(call), outermost->info};
}

static void note_upload(struct call *call, const struct transfer *transfer) {
    struct allocation allocation;
    bool is_tracked = allocations_find(transfer->to.address, &allocation);
    bool may_be_from_host = transfer->from.space == SPACE_HOST || transfer->from.space == SPACE_ANY;
    if (!is_tracked && transfer->to.space != SPACE_DEVICE) return;
    uintptr_t stored = may_be_from_host ? find_stored_address(transfer_extent(transfer, &transfer->from)) : 0;
    if (!is_tracked) {
        if (allocations_may_hold(stored)) reach_note_pointer_in_variable();
        return;
    }
    struct upload upload = {transfer_extent(transfer, &transfer->to),
                            transfer_is_dense(transfer, &transfer->to),
                            site_if_short(call, transfer, true, allocation.range),
                            operand_is_address(&transfer->from) ? call_stack(call) : NULL, stored};
    allocations_update(transfer->to.address, record_upload, &upload);
}

static atomic_bool any_short_download;

static void record_download(struct allocation *allocation, const void *state) {
    const struct call_site *site = state;
    struct contents *contents = &allocation->contents;
    contents->downloaded_otherwise |= !site->stack;
    contents->short_download = *site;
    contents->short_download_ratio = (uint8_t)contents->element_size;
}

static void note_download(struct call *call, const struct transfer *transfer) {
    struct allocation source;
    if (!allocations_find(transfer->from.address, &source)) return;
    const struct contents *contents = &source.contents;
    bool is_to_host = transfer->to.space == SPACE_HOST || transfer->to.space == SPACE_ANY;
    if (transfer->to.space != SPACE_DEVICE && contents->missed_launch)
        verdict_went_on(contents->missed_launch,
                        "the program went on to copy back the kernel's output, which nothing has written");
    if (is_to_host && call->request.blocking) check_download(call, transfer, &source);
    if (contents->downloaded_otherwise) return;
    bool is_count =
        contents->counted_in_elements && transfer->width * contents->element_size == source.range.size;
    struct call_site site =
        is_count ? site_if_short(call, transfer, false, source.range) : (struct call_site){0};
    if (site.stack) any_short_download = true;
    // Before a kernel has been told the count, a copy says nothing either way.
    if (contents->counted_in_elements || contents->short_download.stack)
        allocations_update(source.range.start, record_download, &site);
}

void report_short_download(const struct allocation *allocation) {
    struct finding finding;
    if (!process_state.lost_track && check_short_download(allocation, &finding)) report(&finding);
}

struct short_downloads {
    size_t count;
    uintptr_t blocks[16];
};

static void gather_if_short(const struct allocation *allocation, void *state) {
    struct short_downloads *found = state;
    const struct contents *contents = &allocation->contents;
    if (contents->short_download.stack && !contents->downloaded_otherwise &&
        found->count < COUNT_OF(found->blocks))
        found->blocks[found->count++] = allocation->range.start;
}

void report_short_downloads(void) {
    struct short_downloads found = {0};
    struct allocation allocation;
    if (atomic_exchange(&any_short_download, false)) allocations_visit_live(gather_if_short, &found);
    for (size_t i = 0; i < found.count; i++)
        if (allocations_find(found.blocks[i], &allocation)) report_short_download(&allocation);
}

void after_transfer(struct call *call) {
    struct transfer transfer;
    emulate_end_of_transfer(call);
    if (call->status != CUDA_SUCCESS) return;
    require_cuda_note_work();
    graphs_note_captured(call);
    if (order_transfer(call))
        mark_after_wait((struct streams){context_current(), call->stream}, call->pending_before);
    for (size_t i = 0; transfer_at(&call->request.transfer, i, &transfer); i++) {
        if (*options.record && values_are_read() && !call->captured && !pending_any_may_block())
            record_transfer(call, &transfer);
        if (operand_is_address(&transfer.from)) note_download(call, &transfer);
        if (operand_is_address(&transfer.to) && transfer.to.space != SPACE_HOST) note_upload(call, &transfer);
    }
}
