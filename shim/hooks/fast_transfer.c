// The fast path for the sets and copies that PyTorch makes within its pool, once the budget's first seconds
// are spent. As for its kernels, which tensors they use is then not looked up.
#include "common/options.h"
#include "device/shadows.h"
#include "guard/untouched.h"
#include "hooks/families.h"
#include "probes/timing.h"
#include "real/objects.h"
#include "state/budget.h"
#include "state/contexts.h"
#include "state/handles.h"

static bool options_allow(void) {
    return !options.tensors && !*options.record && options.log != LOG_CALLS && !timing_is_on();
}

// The caller of CuPy or JAX can choose the addresses and the size.
static bool is_pytorchs_work(struct call *call) {
    const struct framework *framework = framework_calling(call);
    return framework ? framework->id == FRAMEWORK_PYTORCH : call_is_from_nvidia(call);
}

// Then no rule about its block has anything to say.
static bool lies_in_pool(const struct operand *operand, size_t size) {
    struct allocation block;
    return operand->space == SPACE_DEVICE && allocations_find_block(operand->address, &block) &&
           block.by_library && !block.freed_at && !memory_is_host_visible(block.kind) &&
           size <= range_end(block.range) - operand->address;
}

static bool is_within_pool(const struct transfer_request *request) {
    const struct transfer *transfer = &request->only;
    return request->form == IN_PLACE && transfer->height == 1 && transfer->depth == 1 &&
           lies_in_pool(&transfer->to, transfer->width) &&
           (transfer->from.space == SPACE_NONE || lies_in_pool(&transfer->from, transfer->width));
}

// While one context's stream 0 is all that has been used, nothing can race, and the record of order can leave
// it out.
static bool needs_no_order(const struct call *call) {
    const struct context *context = contexts_newest();
    return !call->request.blocking && call->stream == CU_STREAM_LEGACY && order_has_only_legacy_queue() &&
           order_is_followed() && context && !context->next && !streams_any_capturing();
}

bool fast_transfer_before(struct call *call) {
    if (call->outer) return call->outer->plain && call->outer->request.action == TRANSFER;
    if (!call->has_brief_stack || !budget_option_is_spent() || !options_allow() || process_state.inherited ||
        operator_current().name || !needs_no_order(call) || !is_pytorchs_work(call) ||
        !is_within_pool(&call->request.transfer))
        return false;
    grids_count_possible(1);
    shadows_give_up();
    quiet_period_end();
    return true;
}
