#include "future.h"

#include "stand_in.h"

CUresult cuStreamFollowContext(CUstream stream) {
    ENTER();
    return stream_follow_context(stream, current_context(), true);
}

CUresult cuDeviceGetColor(int *color, CUdevice device) {
    *color = device;
    return CUDA_SUCCESS;
}
