// Copies to the host of results that a kernel left unwritten.
#include "check/short_grid.h"
#include "device/shadows.h"
#include "hooks/families.h"
#include "report/verdict.h"

void look_for_short_grid(struct call *call) {
    struct transfer transfer;
    struct allocation block;
    if (call->status != CUDA_SUCCESS || call->captured || !shadows_any() ||
        !transfer_at(&call->request.transfer, 0, &transfer) || !operand_is_address(&transfer.from) ||
        !allocations_find(transfer.from.address, &block))
        return;
    struct allocation target;
    bool stays_on_device =
        transfer.to.space != SPACE_HOST &&
        (transfer.to.space != SPACE_ANY ||
         (allocations_find(transfer.to.address, &target) && !memory_is_host_visible(target.kind)));
    struct shadow *shadow = stays_on_device ? NULL : shadow_of(block.number);
    struct launch *launch = shadow ? shadow_short_grid(shadow) : NULL;
    struct finding finding;
    if (launch &&
        check_short_grid(call, launch, &block, transfer_extent(&transfer, &transfer.from), &finding))
        report(&finding);
    launch_release(launch);
    shadow_release(shadow);
}
