// The kernels of kernel_names.h, and cudaguard's own from shim/device/bands.cu, in C.
#include "device/bands.h"
#include "kernel_names.h"
#include "stand_in.h"

#define PARAMETER(type, member)                                                                              \
    { offsetof(struct type, member), sizeof((struct type){0}.member) }

static CUresult store(CUdeviceptr values, long index, int value) {
    CUdeviceptr address = values + (CUdeviceptr)index * sizeof value;
    if (address % sizeof value) return CUDA_ERROR_MISALIGNED_ADDRESS;
    int *element = device_bytes(address, sizeof value);
    if (!element) return CUDA_ERROR_ILLEGAL_ADDRESS;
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

static void fill_or_check(struct band band, unsigned char *bytes, bool filling,
                          struct band_receipt *receipt) {
    for (uint32_t i = 0; i < band.length; i++) {
        unsigned char expected = (unsigned char)(band.pattern >> 8 * ((band.address + i) % 4));
        if (filling) bytes[i] = expected;
        if (bytes[i] == expected) continue;
        if (receipt->changed++ == 0) receipt->first = i;
        receipt->last = i;
    }
}

static CUresult serve_band(const struct band_job *job, struct band band, struct band_receipt *receipt) {
    unsigned char *bytes = device_bytes(band.address, band.length);
    if (!receipt || (band.length && !bytes)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    if (job->task == BANDS_HASH) {
        for (uint32_t i = 0; i < band.length; i++) receipt->changed = 31 * receipt->changed + bytes[i];
    } else if (job->task == BANDS_COPY) {
        void *copy = device_bytes(job->copy_to, band.length);
        if (!copy || !bytes) return CUDA_ERROR_ILLEGAL_ADDRESS;
        memcpy(copy, bytes, band.length);
    } else {
        fill_or_check(band, bytes, job->task == BANDS_FILL, receipt);
    }
    __atomic_store_n(&receipt->done, 1, __ATOMIC_RELEASE);
    return CUDA_SUCCESS;
}

static CUresult bands(const void *arguments, unsigned blocks, unsigned threads) {
    (void)threads;
    const struct band_job *job = arguments;
    for (unsigned i = 0; i < blocks; i++)
        RETURN_FAILURE(serve_band(job, job->bands[i],
                                  device_bytes((CUdeviceptr)&job->receipts[i], sizeof *job->receipts)));
    return CUDA_SUCCESS;
}

static struct CUfunc_st kernels[] = {
    {FILL_KERNEL, fill, {PARAMETER(fill, values), PARAMETER(fill, value)}},
    {POKE_KERNEL, poke, {PARAMETER(poke, values), PARAMETER(poke, index)}},
    {WAIT_KERNEL, wait_for, {{0, sizeof(CUdeviceptr)}}},
    {TYPED_KERNEL, do_nothing, {{0, 8}, {8, 4}, {12, 4}, {16, 4}, {24, 8}}},
    {ESCAPING_KERNEL, do_nothing},
    {"cudaguard_bands", bands, {{0, sizeof(struct band_job)}}},
};

CUfunction kernel_named(const char *name) {
    FOR_EACH_ITEM (kernel, kernels) {
        if (strcmp(kernel->name, name) == 0) return kernel;
    }
    return NULL;
}
