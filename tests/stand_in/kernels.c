// The kernels of kernel_names.h, and cudaguard's own from shim/device/patterns.cu, in C.
#include "device/exchange.h"
#include "device/patterns.h"
#include "kernel_names.h"
#include "stand_in.h"

#define PARAMETER(type, member)                                                                              \
    { offsetof(struct type, member), sizeof((struct type){0}.member) }

CUresult store(CUdeviceptr values, long index, int value) {
    CUdeviceptr address = values + (CUdeviceptr)index * sizeof value;
    if (address % sizeof value) return CUDA_ERROR_MISALIGNED_ADDRESS;
    int *element = device_bytes(address, sizeof value);
    if (!element || !region_is_open_to(region_at(address), running_context(), true))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    *element = value;
    return CUDA_SUCCESS;
}

struct fill {
    CUdeviceptr values;
    int value;
};

static CUresult fill(const void *arguments, unsigned blocks, unsigned threads) {
    const struct fill *given = arguments;
    for (long i = 0; i < (long)blocks * threads; i++) RETURN_FAILURE(store(given->values, i, given->value));
    return CUDA_SUCCESS;
}

struct poke {
    CUdeviceptr values;
    long index;
};

static CUresult poke(const void *arguments, unsigned blocks, unsigned threads) {
    (void)blocks, (void)threads;
    const struct poke *given = arguments;
    return store(given->values, given->index, 1);
}

struct poke_member {
    long index;
    CUdeviceptr values;
};

static CUresult poke_member(const void *arguments, unsigned blocks, unsigned threads) {
    const struct poke_member *given = arguments;
    return poke(&(struct poke){given->values, given->index}, blocks, threads);
}

static CUresult poke_stored(const void *arguments, unsigned blocks, unsigned threads) {
    const struct poke *given = arguments;
    const CUdeviceptr *table = device_bytes(given->values, sizeof *table);
    return table ? poke(&(struct poke){*table, given->index}, blocks, threads) : CUDA_ERROR_ILLEGAL_ADDRESS;
}

static CUresult peek(const void *arguments, unsigned blocks, unsigned threads) {
    (void)blocks, (void)threads;
    const struct poke *given = arguments;
    return device_bytes(given->values + (CUdeviceptr)given->index * sizeof(int), sizeof(int))
               ? CUDA_SUCCESS
               : CUDA_ERROR_ILLEGAL_ADDRESS;
}

struct mix {
    CUdeviceptr into, from;
};

static CUresult mix(const void *arguments, unsigned blocks, unsigned threads) {
    const struct mix *given = arguments;
    size_t count = (size_t)blocks * threads;
    unsigned *into = device_bytes(given->into, count * sizeof *into);
    const unsigned *from = device_bytes(given->from, count * sizeof *from);
    if (!into || !from) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (size_t i = 0; i < count; i++) into[i] = 3 * into[i] + from[i];
    return CUDA_SUCCESS;
}

static CUresult fail(const void *arguments, unsigned blocks, unsigned threads) {
    (void)blocks, (void)threads;
    return *(const CUresult *)arguments;
}

static CUresult count_down(const void *arguments, unsigned blocks, unsigned threads) {
    (void)blocks, (void)threads;
    int *counter = device_bytes(load_word(arguments), sizeof *counter);
    if (!counter) return CUDA_ERROR_ILLEGAL_ADDRESS;
    return --*counter > 0 ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

static CUresult wait_for(const void *arguments, unsigned blocks, unsigned threads) {
    (void)blocks, (void)threads;
    const volatile int *flag = device_bytes(load_word(arguments), sizeof *flag);
    if (!flag) return CUDA_ERROR_ILLEGAL_ADDRESS;
    return *flag ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static CUresult do_nothing(const void *arguments, unsigned blocks, unsigned threads) {
    (void)arguments, (void)blocks, (void)threads;
    return CUDA_SUCCESS;
}

static unsigned char pattern_byte(struct pattern_range range, uint32_t offset) {
    return (unsigned char)(range.pattern >> 8 * ((range.address + offset) % 4));
}

// Canaries take megabytes, so these two leave most of the work to libc.
static void fill_range(struct pattern_range range, unsigned char *bytes) {
    for (uint32_t i = 0; i < smaller(range.length, 4); i++) bytes[i] = pattern_byte(range, i);
    for (size_t done = 4; done < range.length; done *= 2)
        memcpy(bytes + done, bytes, smaller(done, range.length - done));
}

static void check_range(struct pattern_range range, const unsigned char *bytes,
                        struct completion *completion) {
    uint32_t length = range.length > 4 && !memcmp(bytes, bytes + 4, range.length - 4) ? 4 : range.length;
    for (uint32_t i = 0; i < length || (completion->changed && i < range.length); i++) {
        if (bytes[i] == pattern_byte(range, i)) continue;
        if (completion->changed++ == 0) completion->first = i;
        completion->last = i;
    }
}

static CUresult serve_range(const struct pattern_job *job, unsigned index, struct completion *completion) {
    struct pattern_range range = job->ranges[index];
    enum pattern_task task = job->tasks[index];
    unsigned char *bytes = device_bytes(range.address, range.length);
    void *copy = task == TASK_COPY ? device_bytes(job->copy_to, range.length) : bytes;
    if (!range.length) return CUDA_SUCCESS;
    if (!bytes || !copy) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (uint32_t i = 0; task == TASK_HASH && i < range.length; i++)
        completion->changed = 31 * completion->changed + bytes[i];
    if (task == TASK_COPY) memcpy(copy, bytes, range.length);
    if (task == TASK_FILL) fill_range(range, bytes);
    if (task == TASK_CHECK || task == TASK_CHECK_AND_ZERO) check_range(range, bytes, completion);
    if (task == TASK_CHECK_AND_ZERO) memset(bytes, 0, range.length);
    return CUDA_SUCCESS;
}

// The grid's first row does all the work.
static CUresult ranges(const void *arguments, unsigned blocks, unsigned threads) {
    (void)threads;
    const struct pattern_job *job = arguments;
    for (unsigned i = 0; i < blocks; i++) {
        struct completion *completion = device_bytes((CUdeviceptr)&job->completions[i], sizeof *completion);
        if (!completion) return CUDA_ERROR_ILLEGAL_ADDRESS;
        if (i < job->range_count) RETURN_FAILURE(serve_range(job, i, completion));
        __atomic_store_n(&completion->done, 1, __ATOMIC_RELEASE);
    }
    return CUDA_SUCCESS;
}

static CUresult marker(const void *arguments, unsigned blocks, unsigned threads) {
    (void)blocks, (void)threads;
    struct completion *completion = device_bytes(load_word(arguments), sizeof *completion);
    if (!completion) return CUDA_ERROR_ILLEGAL_ADDRESS;
    __atomic_store_n(&completion->done, 1, __ATOMIC_RELEASE);
    return CUDA_SUCCESS;
}

static struct CUfunc_st kernels[] = {
    {"cudaguard_marker", marker, {{0, sizeof(CUdeviceptr)}}},
    {FILL_KERNEL, fill, {PARAMETER(fill, values), PARAMETER(fill, value)}},
    {POKE_KERNEL, poke, {PARAMETER(poke, values), PARAMETER(poke, index)}},
    {WAIT_KERNEL, wait_for, {{0, sizeof(CUdeviceptr)}}},
    {MIX_KERNEL, mix, {PARAMETER(mix, into), PARAMETER(mix, from)}},
    {POKE_MEMBER_KERNEL, poke_member, {{0, sizeof(struct poke_member)}}},
    {POKE_STORED_KERNEL, poke_stored, {PARAMETER(poke, values), PARAMETER(poke, index)}},
    {COUNT_DOWN_KERNEL, count_down, {{0, sizeof(CUdeviceptr)}}},
    {FAIL_KERNEL, fail, {{0, sizeof(int)}}},
    {VENDOR_KERNEL, peek, {PARAMETER(poke, values), PARAMETER(poke, index)}},
    {COLLECTIVE_KERNEL, wait_for, {{0, sizeof(CUdeviceptr)}}},
    {TYPED_KERNEL, do_nothing, {{0, 8}, {8, 4}, {12, 4}, {16, 4}, {24, 8}}},
    {ESCAPING_KERNEL, do_nothing},
    {"cudaguard_exchange", exchange, {{0, sizeof(struct exchange_job)}}},
    {"cudaguard_patterns", ranges, {{0, sizeof(struct pattern_job)}}},
};

CUfunction kernel_named(const char *name, size_t *index) {
    _Static_assert(COUNT_OF(kernels) <= MOST_KERNELS, "a module has a function for each");
    FOR_EACH_ITEM (kernel, kernels) {
        *index = (size_t)(kernel - kernels);
        if (strcmp(kernel->name, name) == 0) return kernel;
    }
    return NULL;
}
