// Host code that crashes on CUDA's memory. These run in a signal handler, so they call no CUDA.
#include "base/host_memory.h"
#include "check/explain.h"
#include "guard/allocator.h"

#include <dlfcn.h>

// free() starts by reading the two words before its argument.
enum { MALLOC_HEADER = 16 };

static bool explain_libc_free(const struct allocation *allocation, const struct stack *stack,
                              struct finding *finding) {
    finding_start(finding, RULE_BAD_FREE, stack, "free() or delete was given %s memory",
                  memory_kind_name(allocation->kind));
    finding_quote(finding, stack);
    finding_help(finding, "use %s", allocation->kind == MEMORY_PINNED ? "cudaFreeHost" : "cudaFree");
    note_allocation(finding, allocation);
    return true;
}

static bool starts_block(uintptr_t address, struct allocation *allocation) {
    return allocations_find(address, allocation) && allocation->range.start == address &&
           allocation->kind != MEMORY_REGISTERED;
}

static bool is_in_libc(const struct stack *stack) {
    Dl_info place;
    return stack->depth && dladdr((void *)stack->frames[0], &place) &&
           starts_with(base_name(place.dli_fname), "libc.");
}

bool check_may_explain_access(uintptr_t address) {
    struct allocation allocation;
    return allocations_find(address, &allocation) || starts_block(address + MALLOC_HEADER / 2, &allocation) ||
           guard_block_near(address).size;
}

bool check_host_access(uintptr_t address, bool writing, const struct stack *stack, struct finding *finding) {
    struct allocation allocation;
    if (!writing && starts_block(address + MALLOC_HEADER / 2, &allocation) && is_in_libc(stack))
        return explain_libc_free(&allocation, stack, finding);
    if (!allocations_find(address, &allocation) &&
        !allocations_find(guard_block_near(address).start, &allocation))
        return false;
    // The program may have protected its own pages, or mapped others where freed ones were.
    bool host_visible = memory_is_host_visible(allocation.kind);
    if (allocation.kind == MEMORY_REGISTERED || (host_visible && !allocation.freed_at)) return false;
    if (allocation.freed_at && !allocation.reserved && host_readable(address)) return false;

    finding_start(finding, host_visible ? RULE_USE_AFTER_FREE : RULE_HOST_ACCESS, stack,
                  "host code %s %s%s memory, at offset %ld of #%lu", writing ? "wrote to" : "read",
                  allocation.freed_at ? "freed " : "", memory_kind_name(allocation.kind),
                  (long)(address - allocation.range.start), allocation.number);
    finding_quote(finding, stack);
    if (host_visible)
        finding_help(finding, "free it after its last use");
    else
        finding_help(finding, "only kernels can use this pointer: copy with cudaMemcpy, give Thrust a "
                              "thrust::device_ptr, or allocate with cudaMallocManaged");
    note_allocation(finding, &allocation);
    return true;
}

bool check_host_abort(const uintptr_t *words, size_t count, const struct stack *stack,
                      struct finding *finding) {
    // glibc gives up on a header that it cannot believe, and still has the header's address at hand.
    struct allocation allocation;
    for (size_t i = 0; i < count; i++) {
        if (!starts_block(words[i] + MALLOC_HEADER, &allocation) || !memory_is_host_visible(allocation.kind))
            continue;
        return explain_libc_free(&allocation, stack, finding);
    }
    return false;
}
