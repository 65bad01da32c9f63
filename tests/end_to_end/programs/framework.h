#pragma once

#include <cuda.h>

// 0 on failure.
CUdeviceptr tensor_new(size_t bytes);
CUresult tensor_free(CUdeviceptr tensor);
