// clean: Queries must describe the program's own block, not the mapping or padding around it.
// flags: -lcuda
#include "check.h"
#include <cuda.h>

void check_block(char *block, size_t bytes, cudaMemoryType type) {
    cudaPointerAttributes attributes;
    CHECK(cudaPointerGetAttributes(&attributes, block + bytes - 1));
    REQUIRE(attributes.type == type && attributes.device == 0);
    REQUIRE(attributes.devicePointer == block + bytes - 1);
    if (type != cudaMemoryTypeDevice) {
        REQUIRE(attributes.hostPointer == block + bytes - 1);
        return;
    }

    CUdeviceptr inside = (CUdeviceptr)block + bytes / 2, base;
    size_t size;
    REQUIRE((size_t)block % 256 == 0);
    CHECK(cuMemGetAddressRange(&base, &size, inside));
    REQUIRE(base == (CUdeviceptr)block && size == bytes);
    CHECK(cuPointerGetAttribute(&base, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, inside));
    CHECK(cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, inside));
    REQUIRE(base == (CUdeviceptr)block && size == bytes);

    CUcontext owner, current;
    CHECK(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, inside));
    CHECK(cuCtxGetCurrent(&current));
    REQUIRE(owner == current);
    unsigned synchronous = 1;
    CHECK(cuPointerSetAttribute(&synchronous, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, (CUdeviceptr)block));
}

int main() {
    for (size_t bytes : {1, 1000, 4096, (2 << 20) + 12}) {
        char *device, *managed, *pinned, *pitched;
        size_t pitch;
        CHECK(cudaMalloc(&device, bytes));
        CHECK(cudaMallocManaged(&managed, bytes));
        CHECK(cudaMallocHost(&pinned, bytes));
        CHECK(cudaMallocPitch(&pitched, &pitch, bytes, 3));
        check_block(device, bytes, cudaMemoryTypeDevice);
        check_block(managed, bytes, cudaMemoryTypeManaged);
        check_block(pinned, bytes, cudaMemoryTypeHost);
        REQUIRE(pitch >= bytes && pitch % 512 == 0 && (size_t)pitched % 512 == 0);
        CHECK(cudaFree(device));
        CHECK(cudaFree(managed));
        CHECK(cudaFreeHost(pinned));
        CHECK(cudaFree(pitched));
    }
    puts("result ok");
    return 0;
}
