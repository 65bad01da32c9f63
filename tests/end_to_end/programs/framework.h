#pragma once

#include <cuda.h>

// 0 on failure.
CUdeviceptr tensor_new(size_t bytes);
CUresult tensor_free(CUdeviceptr tensor);

// A pool with the interface of PyTorch's. It has a few places of 512 B, and hands out the lowest that is
// free.
struct pooled {
    CUdeviceptr data;
    void (*release)(CUdeviceptr context);
    CUdeviceptr context;
};
struct pooled pooled_new(size_t bytes);
void pooled_free(struct pooled tensor);
// In stream 0.
CUresult pooled_clear(CUdeviceptr start, size_t bytes);
size_t pooled_count(void);
