// Frees: double, interior, foreign, or by the wrong function.
#include "check/explain.h"

static const char *right_function(enum memory_kind kind, enum layer layer) {
    static const char *const names[][2] = {
        [MEMORY_DEVICE] = {"cudaFree", "cuMemFree"},
        [MEMORY_MANAGED] = {"cudaFree", "cuMemFree"},
        [MEMORY_PINNED] = {"cudaFreeHost", "cuMemFreeHost"},
        [MEMORY_POOL] = {"cudaFreeAsync", "cuMemFreeAsync"},
        [MEMORY_HOST_POOL] = {"cudaFreeAsync", "cuMemFreeAsync"},
        [MEMORY_REGISTERED] = {"cudaHostUnregister", "cuMemHostUnregister"},
        [MEMORY_MAPPED] = {"cuMemUnmap", "cuMemUnmap"},
        [MEMORY_IMPORTED] = {"cudaIpcCloseMemHandle", "cuIpcCloseMemHandle"},
    };
    return names[kind][layer];
}

static void explain_double_free(struct call *call, const struct allocation *allocation) {
    struct finding finding;
    if (follows_from_earlier(call, allocation->range.start, RULE_DOUBLE_FREE)) return;
    start_about_call(&finding, RULE_DOUBLE_FREE, call, "was given memory that is already freed");
    if (allocation->freed_by_reset)
        finding_help(&finding, "a reset frees everything: free before it, or not at all");
    else
        finding_help(
            &finding,
            "free each block once; look for two pointers to it, or an owning object that was copied");
    note_allocation(&finding, allocation);
    call_add_finding(call, &finding);
}

// False if the free is right, or is one that the driver alone can judge.
static bool explain_live(struct finding *finding, struct call *call, const struct address_info *where) {
    const struct allocation *allocation = &where->allocation;
    enum memory_kind by = call->request.memory.kind;
    if (allocation->kind == MEMORY_MAPPED || allocation->kind == MEMORY_IMPORTED || by == MEMORY_MAPPED)
        return false;
    if (!memory_is_freed_by(allocation->kind, by)) {
        start_about_call(finding, RULE_BAD_FREE, call, "cannot free %s", region_phrase(where).text);
        finding_help(finding, "use %s", right_function(allocation->kind, call_outermost(call)->info->layer));
    } else if (where->address != allocation->range.start) {
        start_about_call(finding, RULE_BAD_FREE, call, "was given an address %lu B inside a block",
                         where->address - allocation->range.start);
        finding_help(finding, "free the pointer that the allocation gave; keep it when you advance a copy");
    } else {
        return false;
    }
    note_allocation(finding, allocation);
    return true;
}

static void explain_foreign(struct finding *finding, struct call *call, const struct address_info *where) {
    start_about_call(finding, RULE_BAD_FREE, call, "was given %s, which CUDA did not allocate",
                     region_phrase(where).text);
    if (where->region == REGION_HOST)
        finding_help(finding, "release memory from malloc with free(), and from new with delete; a local or "
                              "global array needs no freeing");
    else if (where->region == REGION_SYMBOL)
        finding_help(finding, "a __device__ variable needs no freeing");
    else
        finding_help(finding, "the pointer was never set, or has been changed; start it as NULL");
}

void check_release(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    if (!request->address || request->kind == MEMORY_REGISTERED || request->kind == MEMORY_MAPPED) return;
    struct address_info where;
    struct finding finding;
    locate(request->address, &where);
    if ((where.region == REGION_LIVE || where.region == REGION_FREED) && where.allocation.is_piece &&
        allocations_find_block(request->address, &where.allocation))
        where.region = REGION_LIVE;
    if (where.region == REGION_UNTRACKED) return;
    if (where.region == REGION_FREED) {
        explain_double_free(call, &where.allocation);
    } else if (where.region == REGION_LIVE) {
        if (explain_live(&finding, call, &where)) call_add_finding(call, &finding);
    } else if (where.region == REGION_HOST &&
               !follows_from_earlier(call, where.address, RULE_EXTRA_AMPERSAND) &&
               explain_ampersand(&finding, call, where.address, spelling_of(call, 0).text)) {
        call_add_finding(call, &finding);
    }
}

// Trying cudaFree() and falling back to free() is a way of asking whose memory it is, so a foreign
// pointer is judged by what the program does about the failure.
bool explain_failed_release(struct finding *finding, struct call *call) {
    struct address_info where;
    locate(call->request.memory.address, &where);
    if (where.region == REGION_LIVE || where.region == REGION_FREED || where.region == REGION_UNTRACKED)
        return false;
    explain_foreign(finding, call, &where);
    return true;
}
