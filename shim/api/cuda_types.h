// CUDA's own headers, with every driver call declared under its exported name (cuMemAlloc_v2,
// cuLaunchKernel_ptsz) instead of hidden behind a macro.
#pragma once

#include <driver_types.h>
#define __CUDA_API_VERSION_INTERNAL // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#include <cuda.h>
#undef __CUDA_API_VERSION_INTERNAL
#include <cuda_runtime_api.h>

#if CUDA_VERSION < 12000
#error "cudaguard needs the headers of CUDA 12.0 or later. Set CUDA_HOME to such a toolkit."
#endif
#include "api/later_cuda.h"
