// clean: Memory comes from cuMemMap rather than an allocator, accesses span two mappings, one chunk is
//   visible at two addresses, and driver and runtime calls mix.
// flags: -lcuda
#include "check.h"
#include <cuda.h>
#include <vector>

__global__ void add_index(unsigned *v, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) v[i] += i;
}

int main() {
    CUdevice device;
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));

    CUmemAllocationProp prop = {};
    prop.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    prop.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    prop.location.id = device;
    size_t chunk;
    CHECK(cuMemGetAllocationGranularity(&chunk, &prop, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CUdeviceptr base, plain;
    CHECK(cuMemAddressReserve(&base, 4 * chunk, 0, 0, 0));
    CUmemGenericAllocationHandle memory[2];
    for (int k = 0; k < 2; k++) CHECK(cuMemCreate(&memory[k], chunk, &prop, 0));
    for (int k = 0; k < 3; k++) CHECK(cuMemMap(base + k * chunk, chunk, 0, memory[k % 2], 0));
    for (int k = 0; k < 2; k++) CHECK(cuMemRelease(memory[k]));
    CUmemAccessDesc access = {prop.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(cuMemSetAccess(base, 3 * chunk, &access, 1));

    unsigned n = 2 * chunk / sizeof(unsigned);
    CHECK(cuMemsetD32(base, 1000, n));
    cudaFunction_t function;
    CHECK(cudaGetFuncBySymbol(&function, (void *)add_index));
    void *args[] = {&base, &n};
    CHECK(cuLaunchKernel(function, (n + 255) / 256, 1, 1, 256, 1, 1, 0, NULL, args, NULL));
    CHECK(cuCtxSynchronize());

    std::vector<unsigned> all(n), alias(64);
    CHECK(cudaMemcpy(all.data(), (void *)base, 2 * chunk, cudaMemcpyDeviceToHost));
    CHECK(cuMemAlloc(&plain, 64 * sizeof(unsigned)));
    CHECK(cuMemcpyDtoD(plain, base + 2 * chunk, 64 * sizeof(unsigned)));
    add_index<<<1, 64>>>((unsigned *)plain, 64);
    CHECK(cudaGetLastError());
    CHECK(cuMemcpyDtoH(alias.data(), plain, 64 * sizeof(unsigned)));
    bool ok = true;
    for (unsigned i = 0; i < n; i++) ok = ok && all[i] == 1000 + i;
    for (unsigned i = 0; i < 64; i++) ok = ok && alias[i] == 1000 + 2 * i;

    CHECK(cuMemFree(plain));
    for (int k = 0; k < 3; k++) CHECK(cuMemUnmap(base + k * chunk, chunk));
    CHECK(cuMemAddressFree(base, 4 * chunk));
    CHECK(cuDevicePrimaryCtxRelease(device));
    puts(ok ? "result ok" : "result WRONG");
    return !ok;
}
