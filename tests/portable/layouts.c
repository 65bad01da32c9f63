// Prints what cudaguard relies on among the things that api/later_cuda.h supplies.
#include "api/cuda_types.h"

#include <stddef.h>
#include <stdio.h>

#define SHOW(value) printf("%s = %zu\n", #value, (size_t)(value))

int main(void) {
    SHOW(CU_CTX_SYNC_MEMOPS);
    SHOW(CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
    SHOW(CU_COREDUMP_ENABLE_ON_EXCEPTION);
    SHOW(CU_COREDUMP_FILE);
    SHOW(CU_COREDUMP_GENERATION_FLAGS);
    SHOW(CU_COREDUMP_LIGHTWEIGHT_FLAGS);
    SHOW(CU_COREDUMP_SKIP_ABORT);
    SHOW(CU_LOG_LEVEL_ERROR);
    SHOW(CU_MEMCPY_OPERAND_TYPE_POINTER);
    SHOW(offsetof(CUgraphNodeParams, kernel));
    SHOW(offsetof(CUgraphNodeParams, memset));
    SHOW(offsetof(CUgraphNodeParams, memcpy.copyParams));
    SHOW(offsetof(CUDA_MEMCPY3D_BATCH_OP, dst.op.ptr.ptr));
    SHOW(offsetof(CUDA_MEMCPY3D_BATCH_OP, dst.op.ptr.rowLength));
    SHOW(offsetof(CUDA_MEMCPY3D_BATCH_OP, dst.op.ptr.layerHeight));
    SHOW(offsetof(CUDA_MEMCPY3D_BATCH_OP, extent.depth));
    SHOW(sizeof(CUDA_MEMCPY3D_BATCH_OP));
    return 0;
}
