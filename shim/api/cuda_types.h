// CUDA's own headers, with every driver call declared under its exported name (cuMemAlloc_v2,
// cuLaunchKernel_ptsz) instead of hidden behind a macro.
#pragma once

#include <driver_types.h>
#define __CUDA_API_VERSION_INTERNAL // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#include <cuda.h>
#undef __CUDA_API_VERSION_INTERNAL
#include <cuda_runtime_api.h>
