// Access from one device to another's memory.
#include "guard/peers.h"
#include "guard/canary_jobs.h"
#include "guard/pools.h"
#include "hooks/families.h"
#include "real/driver.h"
#include "state/devices.h"
#include "state/graphs.h"

// A kernel of ours may still be using the access that is about to end.
static void await_own_kernels(CUdevice device) {
    for (const struct context *context = contexts_newest(); context; context = context->next)
        if (context->device == device && !context->ended) canary_jobs_await(context);
}

// Access is recorded as ended before the call, and as given after it, so our kernels never count on too much.
static void note_peer_access(const struct call *call, bool enabled) {
    struct context *user = context_memory_owner(context_current());
    const struct context *owner = context_memory_owner(context_of_handle(call->request.context.context));
    if (user && owner) devices_note_peer_access(user, owner, enabled);
    if (user && !enabled) await_own_kernels(user->device);
}

void before_set_peer_access(struct call *call) {
    if (!call->request.context.enable && context_known(call->request.context.context))
        note_peer_access(call, false);
}

void after_set_peer_access(struct call *call) {
    if (call->status != CUDA_SUCCESS) return;
    if (call->request.context.enable) note_peer_access(call, true);
    peers_update_all();
}

static void note_pool_access(const struct call *call, bool widens) {
    const struct memory_request *request = &call->request.memory;
    for (size_t i = 0; request->pool && request->accesses && i < request->size; i++) {
        const CUmemAccessDesc *access = &request->accesses[i];
        if (access->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
            widens != (access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE))
            continue;
        devices_note_pool_access(request->pool, access->location.id, access->flags);
        if (!widens) await_own_kernels(access->location.id);
    }
}

void before_set_pool_access(struct call *call) { note_pool_access(call, false); }

void after_set_pool_access(struct call *call) {
    if (call->status == CUDA_SUCCESS) note_pool_access(call, true);
}

void after_create_pool(struct call *call) {
    if (call->status != CUDA_SUCCESS) return;
    devices_note_new_pool(*(CUmemoryPool *)call->request.memory.out);
    pools_note_creation(call);
}

void lend_to_graph_node(struct call *call) {
    struct transfer transfer;
    if (devices_visible() > 1 && transfer_of_node(&call->request.graph, &transfer))
        peers_lend(call, &transfer);
}
