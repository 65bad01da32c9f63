// Copies and sets. They are queued like kernels, and the host waits where "API synchronization behavior"
// says.
#include "stand_in.h"

// An address that no region holds is pageable memory.
static void *bytes_anywhere(CUdeviceptr address, size_t size) {
    return region_at(address) ? region_bytes(address, size) : (void *)address;
}

// A copy needs no peer access for what CUDA has allocated. Nothing says so of virtual memory.
static void *bytes_to_copy(CUdeviceptr address, size_t size, CUcontext context) {
    const struct region *region = region_at(address);
    bool is_closed = region && region->kind == REGION_MAPPED && !region_is_open_to(region, context, false);
    return is_closed ? NULL : bytes_anywhere(address, size);
}

static CUresult run_copy(const void *arguments, unsigned blocks, unsigned threads) {
    (void)blocks, (void)threads;
    const struct copy *copy = arguments;
    void *to = bytes_to_copy(copy->to, copy->size, running_context());
    const void *from = bytes_to_copy(copy->from, copy->size, running_context());
    if (!to || !from) return CUDA_ERROR_ILLEGAL_ADDRESS;
    memmove(to, from, copy->size);
    return CUDA_SUCCESS;
}

struct CUfunc_st copy_code = {.run = run_copy};

static bool is_on_device(const struct region *region) {
    return region &&
           (region->kind == REGION_DEVICE || region->kind == REGION_POOL || region->kind == REGION_MAPPED);
}

enum copy_traits { BLOCKS = 1, TO_DEVICE = 2, FROM_DEVICE = 4, NAMES_CONTEXTS = 8 };

// The programming guide: a copy in the NULL stream between two devices "does not start until all commands
// previously issued to either device have completed and runs to completion before any commands issued after
// the copy to either device can start". With driver 580, two contexts of one device are ordered so in their
// NULL streams alone, and virtual memory counts as being in no context.
static CUresult queue_copy(struct copy copy, CUstream stream, unsigned traits, bool *host_waits) {
    ENTER();
    CUcontext context = stream_context(stream);
    const struct region *to = region_at(copy.to);
    const struct region *from = region_at(copy.from);
    if (!context) return CUDA_ERROR_INVALID_HANDLE;
    if (!copy.size) return CUDA_SUCCESS;
    if ((!to && (traits & TO_DEVICE)) || (!from && (traits & FROM_DEVICE)) ||
        !bytes_to_copy(copy.to, copy.size, context) || !bytes_to_copy(copy.from, copy.size, context))
        return CUDA_ERROR_INVALID_VALUE;
    bool on_devices = is_on_device(to) && is_on_device(from);
    *host_waits = !to || !from ||
                  ((traits & BLOCKS) && (!on_devices || (context->flags & CU_CTX_SYNC_MEMOPS) ||
                                         to->syncs_memory_operations || from->syncs_memory_operations));
    bool knows_contexts = on_devices && ((traits & NAMES_CONTEXTS) ||
                                         (to->kind != REGION_MAPPED && from->kind != REGION_MAPPED));
    if (!(traits & BLOCKS) || !knows_contexts || to->context == from->context)
        return stream_submit_own(stream, &copy_code, &copy, sizeof copy);
    CUcontext both[] = {to->context, from->context};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        RETURN_FAILURE(stream_follow_context(stream, both[i], to->device != from->device));
    RETURN_FAILURE(stream_submit_own(stream, &copy_code, &copy, sizeof copy));
    for (size_t i = 0; i < COUNT_OF(both); i++)
        RETURN_FAILURE(context_follow_stream(both[i], stream, to->device != from->device));
    return CUDA_SUCCESS;
}

static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream, unsigned traits) {
    bool host_waits = false;
    RETURN_FAILURE(queue_copy((struct copy){to, from, size}, stream, traits, &host_waits));
    return host_waits ? cuStreamSynchronize(stream) : CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) {
    return copy(dst, src, ByteCount, hStream, 0);
}

CUresult cuMemcpyWithAttributesAsync(CUdeviceptr dst, CUdeviceptr src, size_t size, CUmemcpyAttributes *attr,
                                     CUstream hStream) {
    return attr ? copy(dst, src, size, hStream, 0) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount) {
    return copy(dst, src, ByteCount, NULL, BLOCKS);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount) {
    return copy(dstDevice, (CUdeviceptr)srcHost, ByteCount, NULL, BLOCKS | TO_DEVICE);
}

CUresult cuMemcpyDtoHAsync_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
    return copy((CUdeviceptr)dstHost, srcDevice, ByteCount, hStream, FROM_DEVICE);
}

CUresult cuMemcpyDtoH_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
    return copy((CUdeviceptr)dstHost, srcDevice, ByteCount, NULL, BLOCKS | FROM_DEVICE);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount) {
    return copy(dstDevice, srcDevice, ByteCount, NULL, BLOCKS | TO_DEVICE | FROM_DEVICE);
}

CUresult cuMemcpyPeer(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                      CUcontext srcContext, size_t ByteCount) {
    if (!dstContext || !srcContext) return CUDA_ERROR_INVALID_CONTEXT;
    return copy(dstDevice, srcDevice, ByteCount, NULL, BLOCKS | TO_DEVICE | FROM_DEVICE | NAMES_CONTEXTS);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                           CUcontext srcContext, size_t ByteCount, CUstream hStream) {
    if (!dstContext || !srcContext) return CUDA_ERROR_INVALID_CONTEXT;
    return copy(dstDevice, srcDevice, ByteCount, hStream, TO_DEVICE | FROM_DEVICE);
}

struct set {
    CUdeviceptr start;
    size_t pitch, width, height;
    unsigned value, value_size;
};

static void *row_of(const struct set *set, size_t row, CUcontext context) {
    CUdeviceptr start = set->start + row * set->pitch;
    const struct region *region = region_at(start);
    return region && region_is_open_to(region, context, true) ? region_bytes(start, set->width) : NULL;
}

static CUresult run_set(const void *arguments, unsigned blocks, unsigned threads) {
    (void)blocks, (void)threads;
    const struct set *set = arguments;
    for (size_t row = 0; row < set->height; row++) {
        unsigned *bytes = row_of(set, row, running_context());
        if (!bytes) return CUDA_ERROR_ILLEGAL_ADDRESS;
        if (set->value_size == 1) memset(bytes, (int)set->value, set->width);
        for (size_t i = 0; set->value_size > 1 && i < set->width / sizeof *bytes; i++) bytes[i] = set->value;
    }
    return CUDA_SUCCESS;
}

static CUresult queue_set(struct set set, CUstream stream) {
    static struct CUfunc_st code = {.run = run_set};
    ENTER();
    CUcontext context = stream_context(stream);
    if (!context) return CUDA_ERROR_INVALID_HANDLE;
    if (set.pitch < set.width || set.start % set.value_size) return CUDA_ERROR_INVALID_VALUE;
    for (size_t row = 0; row < set.height; row++)
        if (!row_of(&set, row, context)) return CUDA_ERROR_INVALID_VALUE;
    return stream_submit_own(stream, &code, &set, sizeof set);
}

CUresult cuMemsetD2D8Async(CUdeviceptr dstDevice, size_t dstPitch, unsigned char uc, size_t Width,
                           size_t Height, CUstream hStream) {
    return queue_set((struct set){dstDevice, dstPitch, Width, Height, uc, sizeof uc}, hStream);
}

static bool is_host_visible(CUdeviceptr address) {
    LOCKED();
    return !is_on_device(region_at(address));
}

CUresult cuMemsetD2D8_v2(CUdeviceptr dstDevice, size_t dstPitch, unsigned char uc, size_t Width,
                         size_t Height) {
    RETURN_FAILURE(cuMemsetD2D8Async(dstDevice, dstPitch, uc, Width, Height, NULL));
    return is_host_visible(dstDevice) ? cuStreamSynchronize(NULL) : CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
    return cuMemsetD2D8Async(dstDevice, N, uc, N, 1, hStream);
}

CUresult cuMemsetD8_v2(CUdeviceptr dstDevice, unsigned char uc, size_t N) {
    return cuMemsetD2D8_v2(dstDevice, N, uc, N, 1);
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream) {
    return queue_set((struct set){dstDevice, N * sizeof ui, N * sizeof ui, 1, ui, sizeof ui}, hStream);
}
