// What the instrumented copies of fill and poke do, as common/instrumentation.h describes it, and the kernel
// of shim/device/exchange.cu. Each kernel has one site, and its first parameter as its one root.
#include "common/instrumentation.h"
#include "device/exchange.h"
#include "endings.h"
#include "kernel_names.h"
#include "stand_in.h"

#include <stdlib.h>

struct checked_arguments {
    CUdeviceptr values;
    union {
        int value;
        long index;
    };
    struct check_parameters parameters;
    struct bounds root;
};

static void widen(struct extent *extent, uint32_t offset) {
    *extent = (struct extent){(uint32_t)larger(extent->inverted_first, ~offset),
                              (uint32_t)larger(extent->end, offset + sizeof(int))};
}

static CUresult checked_store(const struct checked_arguments *given, long index, int value,
                              unsigned threads) {
    const struct bounds *root = &given->root;
    CUdeviceptr address = given->values + (CUdeviceptr)index * sizeof value;
    uint64_t offset = address - root->start;
    bool is_inside = offset < root->size && root->size - offset >= sizeof value;
    bool is_made = is_inside || root->state == BOUNDS_UNREACHABLE || labs(index) > (long)MIB;
    if (!is_inside) {
        struct check_scratch *scratch = device_bytes(given->parameters.scratch, sizeof *scratch);
        struct violation_log *log = device_bytes(given->parameters.log, sizeof *log);
        static const uint32_t kinds[] = {[BOUNDS_LIVE] = VIOLATION_OUT_OF_BOUNDS,
                                         [BOUNDS_FREED] = VIOLATION_FREED,
                                         [BOUNDS_UNREACHABLE] = VIOLATION_UNREACHABLE};
        unsigned thread = threads ? (unsigned)index : 0;
        if (!scratch->sites[0].threads++)
            log->records[scratch->record_count++] =
                (struct violation){kinds[root->state],
                                   is_made ? VIOLATION_MADE : 0,
                                   .address = address,
                                   root->start,
                                   root->size,
                                   sizeof value,
                                   {thread / (unsigned)larger(threads, 1)},
                                   {thread % (unsigned)larger(threads, 1)}};
    } else if (root->state == BOUNDS_LIVE) {
        struct footprint *footprint = device_bytes(given->parameters.root_footprints, sizeof *footprint);
        char *mark = root->shadow ? device_bytes(root->shadow + offset / sizeof value, 1) : NULL;
        if (footprint) widen(&footprint->written, (uint32_t)offset);
        if (mark) *mark = 1;
    }
    return is_made ? store(given->values, index, value) : CUDA_SUCCESS;
}

static CUresult checked_fill(const void *arguments, unsigned blocks, unsigned threads) {
    const struct checked_arguments *given = arguments;
    for (long i = 0; i < (long)blocks * threads; i++)
        RETURN_FAILURE(checked_store(given, i, given->value, threads));
    return CUDA_SUCCESS;
}

static CUresult checked_poke(const void *arguments, unsigned blocks, unsigned threads) {
    (void)blocks, (void)threads;
    const struct checked_arguments *given = arguments;
    return checked_store(given, given->index, 1, 0);
}

void make_checked(CUfunction function) {
    bool is_fill = strcmp(function->name, FILL_KERNEL) == 0;
    if (!is_fill && strcmp(function->name, POKE_KERNEL) != 0) return;
    function->run = is_fill ? checked_fill : checked_poke;
    function->parameters[2].offset = offsetof(struct checked_arguments, parameters);
    function->parameters[2].size = sizeof(struct check_parameters) + sizeof(struct bounds);
}

struct marking_arguments {
    CUdeviceptr values;
    long index;
    CUdeviceptr flag;
};

static _Atomic unsigned marking_launches;

unsigned stand_in_marking_launches(void) { return marking_launches; }

static CUresult marking_poke(const void *arguments, unsigned blocks, unsigned threads) {
    (void)blocks, (void)threads;
    const struct marking_arguments *given = arguments;
    uint32_t *flag = device_bytes(given->flag, sizeof *flag);
    if (!flag) return CUDA_ERROR_ILLEGAL_ADDRESS;
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    marking_launches++;
    return store(given->values, given->index, 1);
}

void make_marking(CUfunction function) {
    if (strcmp(function->name, POKE_KERNEL) != 0) abort();
    function->run = marking_poke;
    function->parameters[2].offset = offsetof(struct marking_arguments, flag);
    function->parameters[2].size = sizeof(CUdeviceptr);
}

CUresult exchange(const void *arguments, unsigned blocks, unsigned threads) {
    (void)blocks, (void)threads;
    const struct exchange_job *job = arguments;
    void *to = device_bytes(job->to, job->copied_bytes);
    const void *from = device_bytes(job->from, job->copied_bytes);
    void *zeroed = device_bytes(job->zeroed, job->zeroed_bytes);
    struct completion *completion = device_bytes((CUdeviceptr)job->completion, sizeof *completion);
    if (!completion || !zeroed || (job->copied_bytes && (!to || !from))) return CUDA_ERROR_ILLEGAL_ADDRESS;
    if (job->copied_bytes) memcpy(to, from, job->copied_bytes);
    memset(zeroed, 0, job->zeroed_bytes);
    __atomic_store_n(&completion->done, 1, __ATOMIC_RELEASE);
    return CUDA_SUCCESS;
}
