// clean: The driver API takes a pitch of 0 to mean tightly packed rows.
// flags: -lcuda
#include "check.h"
#include <cuda.h>

int main() {
    static char rows[4][64], back[4][64];
    char *device;
    rows[3][63] = 9;
    cudaMalloc(&device, sizeof rows);
    CUDA_MEMCPY2D copy = {};
    copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = rows;
    copy.dstMemoryType = CU_MEMORYTYPE_DEVICE, copy.dstDevice = (CUdeviceptr)device;
    copy.WidthInBytes = 64, copy.Height = 4;
    bool ok = cuMemcpy2D(&copy) == CUDA_SUCCESS;
    cudaMemcpy(back, device, sizeof back, cudaMemcpyDeviceToHost);
    print_result(ok && back[3][63] == 9);
}
