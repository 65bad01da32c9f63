// Calls that no CUDA has, which stand for those of a later one.
#pragma once

#include "api/cuda_types.h"

// The stream's later work waits for all that its context has been given.
CUresult cuStreamFollowContext(CUstream stream);
CUresult cuDeviceGetColor(int *color, CUdevice device);
