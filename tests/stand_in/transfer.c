// Copies and sets. Each waits for its stream, and is then done at once.
#include "stand_in.h"

static CUresult copy(void *into, const void *from, size_t size) {
    if (size == 0) return CUDA_SUCCESS;
    if (!into || !from) return CUDA_ERROR_INVALID_VALUE;
    memmove(into, from, size);
    return CUDA_SUCCESS;
}

// An address that no region holds is pageable memory.
static void *bytes_anywhere(CUdeviceptr address, size_t size) {
    return region_at(address) ? device_bytes(address, size) : (void *)address;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) {
    RETURN_FAILURE(cuStreamSynchronize(hStream));
    LOCKED();
    return copy(bytes_anywhere(dst, ByteCount), bytes_anywhere(src, ByteCount), ByteCount);
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount) {
    return cuMemcpyAsync(dst, src, ByteCount, NULL);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount) {
    RETURN_FAILURE(cuStreamSynchronize(NULL));
    LOCKED();
    return copy(device_bytes(dstDevice, ByteCount), srcHost, ByteCount);
}

CUresult cuMemcpyDtoHAsync_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
    RETURN_FAILURE(cuStreamSynchronize(hStream));
    LOCKED();
    return copy(dstHost, device_bytes(srcDevice, ByteCount), ByteCount);
}

CUresult cuMemcpyDtoH_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
    return cuMemcpyDtoHAsync_v2(dstHost, srcDevice, ByteCount, NULL);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount) {
    RETURN_FAILURE(cuStreamSynchronize(NULL));
    LOCKED();
    return copy(device_bytes(dstDevice, ByteCount), device_bytes(srcDevice, ByteCount), ByteCount);
}

CUresult cuMemsetD2D8Async(CUdeviceptr dstDevice, size_t dstPitch, unsigned char uc, size_t Width,
                           size_t Height, CUstream hStream) {
    RETURN_FAILURE(cuStreamSynchronize(hStream));
    LOCKED();
    if (dstPitch < Width) return CUDA_ERROR_INVALID_VALUE;
    for (size_t row = 0; row < Height; row++) {
        void *bytes = device_bytes(dstDevice + row * dstPitch, Width);
        if (!bytes) return CUDA_ERROR_INVALID_VALUE;
        memset(bytes, uc, Width);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemsetD2D8_v2(CUdeviceptr dstDevice, size_t dstPitch, unsigned char uc, size_t Width,
                         size_t Height) {
    return cuMemsetD2D8Async(dstDevice, dstPitch, uc, Width, Height, NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
    return cuMemsetD2D8Async(dstDevice, N, uc, N, 1, hStream);
}

CUresult cuMemsetD8_v2(CUdeviceptr dstDevice, unsigned char uc, size_t N) {
    return cuMemsetD2D8_v2(dstDevice, N, uc, N, 1);
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream) {
    RETURN_FAILURE(cuStreamSynchronize(hStream));
    LOCKED();
    unsigned *words = dstDevice % sizeof ui ? NULL : device_bytes(dstDevice, N * sizeof ui);
    if (!words) return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < N; i++) words[i] = ui;
    return CUDA_SUCCESS;
}
